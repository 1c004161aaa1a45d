# IMPALA's residual convolutions, then dense layers.
defaults: [mlp, _self_]
name: impala
channels: [16, 32, 32]  # of each stage, which halves the image's sides
blocks: 2  # residual blocks in a stage
hidden: [256]
