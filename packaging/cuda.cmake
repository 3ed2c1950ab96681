# This engine stays on the computer that built it, whose loader may not know where the toolkit is.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
