# The Python bindings never load llama.cpp's "common" library, which is most of the build.
set(LLAMA_BUILD_COMMON OFF)

# The library for pictures would otherwise look for ffmpeg, to read video.
set(MTMD_VIDEO OFF CACHE BOOL "" FORCE)

# GCC 12's _tile_loadconfig declares only 8 of the 64 bytes that it reads, so the optimizer drops
# the rest of the AMX configuration, and a Xeon then dies of an illegal instruction.
if(PROJECT_NAME STREQUAL "ggml" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    cmake_language(DEFER CALL set_source_files_properties src/ggml-cpu/amx/mmq.cpp
        DIRECTORY src PROPERTIES COMPILE_OPTIONS "-fno-tree-dse;-fno-dse;-w")
endif()
