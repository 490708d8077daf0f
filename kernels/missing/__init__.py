"""What a tree does with missing values: one file for each rule."""
