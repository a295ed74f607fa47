name: faithful_pairs
