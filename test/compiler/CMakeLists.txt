add_subdirectory(checkpoint)
add_subdirectory(hub)
