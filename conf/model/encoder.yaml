# Dense layers on the latent state of a run of algo=vae, named by model.source.
defaults: [mlp, _self_]
name: encoder
source: null  # the VAE's run: a folder or an MLflow run id
checkpoint: best  # which of its encoders: best or last
frozen: true  # false goes on training the encoder with the agent's loss
normalize: false  # standardise the state with the mean and deviation that it had on the VAE's frames
architecture: auto  # the encoder's layers, copied from the source so that this run does not need it again
