# Rock a weak car up a hill. Discrete actions, sparse success.
defaults: [_common, _self_]
name: mountain_car
family: classic
id: MountainCar-v0
