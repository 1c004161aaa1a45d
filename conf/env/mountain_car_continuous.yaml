# Rock a weak car up a hill, paying for the force. Continuous actions, sparse success.
defaults: [_common, _self_]
name: mountain_car_continuous
family: classic
id: MountainCarContinuous-v0
