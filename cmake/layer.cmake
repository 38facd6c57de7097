# Lets `target` include the current folder's headers by their path from the project's root.
#
# The root itself is never on the include path. Each folder is reached through a link in a private
# directory, so including from a folder that a target does not link fails to compile.
function(tailrace_expose_headers target)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set(root "${PROJECT_BINARY_DIR}/include/${target}")
  get_filename_component(parent "${root}/${folder}" DIRECTORY)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${root}/${folder}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${root}")
endfunction()

# Makes the current folder the static library tailrace_<name>.
function(tailrace_layer name)
  add_library(tailrace_${name} STATIC ${ARGN})
  tailrace_expose_headers(tailrace_${name})
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/include")
    target_include_directories(tailrace_${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
  endif()
endfunction()
