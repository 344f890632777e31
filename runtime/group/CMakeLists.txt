# The part of IngotRuntime that runs a model on several ranks.
