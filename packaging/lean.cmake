# The Python bindings never load llama.cpp's "common" library, which is most of the build.
set(LLAMA_BUILD_COMMON OFF)
