# The bundle's engine, which must run on other computers than the one that builds it.
set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)  # Else it would look in the builder's folders.

if(NOT APPLE)
    # Each backend is a file loaded at run time. So a missing Vulkan driver only leaves the GPU
    # out, and no AVX2 instruction runs before fireside/native/cpu.py has checked for these.
    foreach(option BACKEND_DL SSE42 AVX AVX2 BMI2 F16C FMA)
        set(GGML_${option} ON CACHE BOOL "" FORCE)
    endforeach()
endif()

# The wheel would hold only the bindings' licence.
if(PROJECT_NAME STREQUAL "llama.cpp")
    install(FILES LICENSE DESTINATION ${SKBUILD_PLATLIB_DIR}/llama_cpp/lib)
endif()
