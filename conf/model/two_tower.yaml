# A CNN for each image and an MLP for the vectors, joined through dense layers.
defaults: [cnn, _self_]
name: two_tower
vector_hidden: [64]  # widths of the vectors' tower
