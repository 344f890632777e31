# Each folder uses only those before it.
add_subdirectory(files)
add_subdirectory(model)
add_subdirectory(families)
add_subdirectory(towers)
add_subdirectory(checkpoint)
add_subdirectory(hub)
