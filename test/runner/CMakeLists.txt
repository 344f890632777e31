ingot_unit_test(FrontendTests FrontendTest.cpp WordWrapTest.cpp USES IngotFrontend IngotRuntime)
ingot_unit_test(ServiceTests MemoryTest.cpp USES IngotService)
