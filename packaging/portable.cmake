# An engine that chooses its processor's instructions and its GPU when it starts.
set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)  # Else it would look in the builder's folders.

if(APPLE)
    # Else it would need the builder's own version of macOS. Metal is part of every version.
    set(CMAKE_OSX_DEPLOYMENT_TARGET 13.3 CACHE STRING "" FORCE)
else()
    # Each backend is a file loaded at run time, so a missing driver only leaves the GPU out.
    set(GGML_BACKEND_DL ON CACHE BOOL "" FORCE)
    set(GGML_CPU_ALL_VARIANTS ON CACHE BOOL "" FORCE)
    # The bindings do not know the variants, which would be left in bin/.
    set(CMAKE_INSTALL_BINDIR llama_cpp/lib CACHE STRING "" FORCE)
    set(CMAKE_INSTALL_RPATH "$ORIGIN")
endif()

# The wheel would hold only the bindings' licence.
if(PROJECT_NAME STREQUAL "llama.cpp")
    install(FILES LICENSE DESTINATION ${SKBUILD_PLATLIB_DIR}/llama_cpp/lib)
endif()
