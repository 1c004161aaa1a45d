# TD7 on Pendulum. No policy is kept, because one episode's return tells more about its start than about the policy.
steps: 20k
model: {hidden: [64, 64]}
algo: {gamma: 0.98, batch_size: 128, embedding_size: 64, target_delay: 50, keep_policy: false}
optimizer: {lr: 1e-3}
