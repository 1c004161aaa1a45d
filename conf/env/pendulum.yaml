# Swing a pendulum up and hold it. Continuous actions.
defaults: [_common, _self_]
name: pendulum
family: classic
id: Pendulum-v1
