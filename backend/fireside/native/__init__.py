"""The only code that calls into C. For llama.cpp, it checks all that would abort the process."""
