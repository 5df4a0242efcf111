"""Skills, insights and registries: the files that commands read and write for them."""
