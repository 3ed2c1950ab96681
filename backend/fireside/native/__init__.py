"""The only code that calls llama.cpp. It checks all that would abort the process."""
