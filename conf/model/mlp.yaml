# Dense layers on the flattened observation.
name: mlp
_target_: null  # your own torso, such as my_model.MyTorso
hidden: auto  # widths of the dense layers; auto is one of 64 to 512 after convolutions, by the image's size, else the algorithm's default
activation: auto  # tanh, relu, leaky_relu, elu, gelu or silu; auto is relu with convolutions
init: auto  # orthogonal, or PyTorch's uniform
layer_norm: false  # true is before each dense layer's activation; all is before each convolution's too, over its channels
actor: {}  # overrides for a separate actor, such as model.actor.hidden=[32,32]
critic: {}  # and for a separate critic
