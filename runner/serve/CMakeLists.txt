# ingot-serve
