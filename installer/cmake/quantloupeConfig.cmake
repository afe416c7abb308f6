# Gives quantloupe::core and quantloupe::gpu. They need no other package, and no CUDA Toolkit.
include("${CMAKE_CURRENT_LIST_DIR}/quantloupeTargets.cmake")
