# Chosen from the observations: mlp for vectors, cnn for images, two_tower for both.
defaults: [two_tower, _self_]
name: auto
