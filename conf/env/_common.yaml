# The keys of every env. Files whose names start with _ are not options.
name: ???
family: null  # picks the preset when none is tuned for this very env
id: null  # a Gymnasium id, or module:Name-v0
_target_: null  # in place of an id: a function or class that returns an Env, a VectorEnv or a TensorEnv, such as my_envs.make
backend: gymnasium  # how the env is stepped: gymnasium (copy by copy), vector (its vector entry point), envpool or tensor
kwargs: {}  # the arguments of the env's constructor, or of _target_
wrappers: []  # innermost first: my_module.Wrapper, or {_target_: my_module.Wrapper, argument: 1}
num_envs: 1  # copies stepped together
workers: 0  # processes that share the copies; 0 steps them in this process
worker_timeout: 300  # seconds that a worker may take to answer before the run fails
max_episode_steps: null  # replaces the env's own time limit
action_repeat: 1  # how many of the env's steps each action is taken for; their rewards are summed
frame_stack: 1  # how many recent observations the agent sees
normalize_obs: false  # standardise vector observations with running statistics
normalize_reward: false  # divide rewards by the running deviation of the discounted return; true clips them at 10, unclipped does not
clip_reward: false  # learn from each reward's sign
life_loss: false  # for the learner, losing a life (info["lives"]) ends the episode
hide: []  # observation entries that the agent does not see: indices of a vector, or keys of a Dict
critic_only: []  # keys of a Dict observation that the critic sees and the actor does not
info_keys: []  # entries of an episode's last info to log, such as is_success
channels: auto  # where an image's channel axis is: auto, first or last
pixels: false  # observe what the env draws instead, scaled to a side such as 64, or to [height,width]; true is 84
grayscale: false  # and in grey
image_max: null  # the brightest value of an image, where its space's bound says otherwise
action_mask: auto  # a mask from outside the observation: method (action_masks()), info (info["action_mask"]) or none
copies: auto  # how many can be open at once: independent, one_per_process or one; auto tries it before training
