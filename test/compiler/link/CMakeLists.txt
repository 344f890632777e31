ingot_unit_test(LinkTests SharedObjectTest.cpp USES IngotLink)
