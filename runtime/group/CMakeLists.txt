# The part of IngotRuntime that runs a model on several ranks.
target_sources(IngotRuntime PRIVATE Collectives.cpp Group.cpp Ranks.cpp)
set_property(TARGET libingot APPEND PROPERTY PUBLIC_HEADER include/ingot_group.h)
