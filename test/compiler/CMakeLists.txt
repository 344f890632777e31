add_subdirectory(calibrate)
add_subdirectory(checkpoint)
add_subdirectory(hub)
add_subdirectory(eager)
