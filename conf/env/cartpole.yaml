# Balance a pole on a cart. Discrete actions.
defaults: [_common, _self_]
name: cartpole
family: classic
id: CartPole-v1
