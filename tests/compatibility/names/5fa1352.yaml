# Written by freeze_names.py from the release itself. Never edit it.
python:
  rlrun:
    train: (overrides=..., *, config_dir=..., quiet=...)
    resume: (run, overrides=..., *, quiet=...)
    load: (run, checkpoint=...)
    Refusal:
      bases: [rlrun.errors.Refusal]
    RunFailure:
      bases: [rlrun.errors.RunFailure]
    Callback:
      bases: [rlrun.training.callbacks.Callback]
    Torso:
      bases: [rlrun.interfaces.Torso]
    Policy:
      bases: [rlrun.interfaces.Policy]
    Algorithm:
      bases: [rlrun.algorithms.base.Algorithm]
    PPO:
      bases: [rlrun.algorithms.ppo.PPO]
    Actor:
      bases: [rlrun.models.actor_critic.Actor]
    ModelSettings:
      bases: [rlrun.settings.model.ModelSettings]
    AlgorithmSettings:
      bases: [rlrun.settings.algorithm.AlgorithmSettings]
    Supports:
      bases: [rlrun.settings.algorithm.Supports]
    PPOSettings:
      bases: [rlrun.settings.on_policy.PPOSettings]
    Entry:
      bases: [rlrun.run.registry.Entry]
  rlrun.algorithms: {}
  rlrun.algorithms.a2c:
    A2CObjective:
      loss: (self, batch, pi, value)
      value_loss: (self, batch, value)
      (): (settings, context)
      bases: [rlrun.algorithms.on_policy.ActorCriticAlgorithm]
    A2CDescent:
      update: (self, batch)
      update_critic: (self, batch)
      learn_on_policy: (self, rollout)
      (): (settings, context)
      bases: [rlrun.algorithms.a2c.A2CObjective]
    A2C:
      learn: (self, rollout, step)
      bases: [rlrun.algorithms.a2c.A2CDescent]
  rlrun.algorithms.acer:
    Segments: {obs: '', action: '', reward: '', terminated: '', truncated: '', log_mu: '', at_limit: '', (): '(obs, action,
        reward, terminated, truncated, log_mu, at_limit)'}
    ascent_direction: (pi, mu, action, q, q_retrace, cap)
    project: (g, pi, average, delta)
    ACER:
      policy: ''
      loss: (self, batch)
      average_policy: (self, obs)
      update: (self, batch)
      learn_from: (self, rollout)
      replays_due: (self)
      learn: (self, rollout, step)
      start_from: (self, state)
      (): (settings, context)
      bases: [rlrun.algorithms.base.Algorithm]
  rlrun.algorithms.acktr:
    LOG_STD_FISHER: ''
    joint_log_likelihood: (log_prob, value, noise)
    step_size: (natural, gradients, max_kl, largest)
    ACKTR:
      measure: (self, batch, noise)
      descend: (self, gradients)
      learn: (self, rollout, step)
      (): (settings, context)
      bases: [rlrun.algorithms.a2c.A2CObjective]
  rlrun.algorithms.base:
    Context: {actions: '', num_envs: '', normalize_reward: '', model: '', optimizer: '', replay: '', dials: '', compile: '',
      device: '', rng: '', (): '(actions, num_envs, normalize_reward, model, optimizer, replay, dials, compile, device, rng)'}
    Algorithm: {policy: '', replay: '', rollout_steps: '', random_steps: '', learn: '(self, rollout, step)', train_on: '(self,
        rollout, step)', advance: '(self, step)', settle: (self), minimize: '(self, optimizer, terms, roles=...)', normal: '(self,
        *shape)', start_from: '(self, state)', prefill: '(self, state, source)', state_dict: (self), load_state_dict: '(self,
        state)', (): '(settings, context)'}
  rlrun.algorithms.cadence:
    multiples_passed: (every, before, now)
    LearnsInRounds:
      rollout_steps: ''
      updates_due: (self, rollout, step)
      bases: [rlrun.algorithms.base.Algorithm]
  rlrun.algorithms.dqn:
    greedy_value: (choosing_q, target_q, allowed=...)
    DQN:
      next_value: (self, batch, *inputs)
      update_inputs: (self, draw)
      update: (self, batch, *masks)
      (): (settings, context)
      bases: [rlrun.algorithms.value_based.ValueBased]
  rlrun.algorithms.frozen_encoder:
    BehindFrozenEncoder: {start_from: '(self, state)', prefill: '(self, state, source)', state_dict: (self), load_state_dict: '(self,
        state)', (): '(algorithm, encoder)'}
  rlrun.algorithms.meter:
    Meter: {record: '(self, group, **scalars)', drain: (self), (): (device)}
  rlrun.algorithms.off_policy:
    Batch: {obs: '', action: '', reward: '', discount: '', next_obs: '', weight: '', (): '(obs, action, reward, discount,
        next_obs, weight)'}
    OffPolicyAlgorithm:
      targets: ''
      update: (self, batch, *inputs)
      update_inputs: (self, draw)
      targets_are_due: (self)
      random_steps: ''
      learn: (self, rollout, step)
      move_targets: (self)
      start_from: (self, state)
      (): (settings, context, lookahead=...)
      bases: [rlrun.algorithms.cadence.LearnsInRounds]
  rlrun.algorithms.on_policy:
    Batch: {obs: '', first: '', carry: '', action: '', log_prob: '', value: '', advantage: '', target: '', take: '(self, index)',
      (): '(obs, first, carry, action, log_prob, value, advantage, target)'}
    as_batch: (rollout, advantage, longest)
    shuffled: (batch, batch_size, rng)
    values_at_time_limits: (rollout, policy)
    ActorCriticAlgorithm:
      policy: ''
      advantages: (self, rollout)
      look_ahead: (self, obs, carry, value, at_limit, terminated, truncated)
      (): (settings, context, shared)
      bases: [rlrun.algorithms.base.Algorithm]
  rlrun.algorithms.ppo:
    clipped_surrogate_loss: (ratio, advantage, clip)
    value_loss: (value, target, old_value, clip)
    PPO:
      loss: (self, batch, pi, value)
      update: (self, batch, index, roles)
      kl: (self, batch, index)
      learn: (self, rollout, step)
      (): (settings, context)
      bases: [rlrun.algorithms.on_policy.ActorCriticAlgorithm]
  rlrun.algorithms.qac:
    all_actions_loss: (pi, q)
    sampled_actions_loss: (log_prob, q)
    bounds_loss: (mean)
    QAC:
      policy: ''
      critic: ''
      pi: (self, obs)
      q: (self, critic, obs, action)
      update_inputs: (self, draw)
      update: (self, batch, *inputs)
      (): (settings, context)
      bases: [rlrun.algorithms.off_policy.OffPolicyAlgorithm]
  rlrun.algorithms.reinforce:
    Reinforce:
      policy: ''
      loss: (self, pi, action, returns)
      update: (self, steps)
      learn: (self, rollout, step)
      (): (settings, context)
      bases: [rlrun.algorithms.base.Algorithm]
  rlrun.algorithms.sac:
    sampled_soft_value: (q, log_prob, alpha)
    exact_soft_value: (q, pi, alpha)
    temperature_loss: (log_alpha, entropy, target_entropy)
    default_target_entropy: (actions, share, allowed=...)
    SAC:
      policy: ''
      critics: ''
      soft_value: (self, critics, obs, noise)
      target_entropy: (self, obs)
      start_from: (self, state)
      update_inputs: (self, draw)
      update: (self, batch, *inputs)
      (): (settings, context)
      bases: [rlrun.algorithms.off_policy.OffPolicyAlgorithm]
  rlrun.algorithms.sarsa:
    sarsa_value: (target_q, taken, drawn, episode_ended)
    SARSA:
      update_inputs: (self, draw)
      next_value: (self, batch, *inputs)
      (): (settings, context)
      bases: [rlrun.algorithms.value_based.ValueBased]
  rlrun.algorithms.sil:
    imitation_losses: (log_prob, value, returns, weight, clip=...)
    SIL:
      reward_scale: (self)
      imitate: (self, batch)
      learn: (self, rollout, step)
      prefill: (self, state, source)
      (): (settings, context)
      bases: [rlrun.algorithms.a2c.A2CDescent]
  rlrun.algorithms.td3:
    smoothed: (action, noise, std, clip)
    clipped_double_target: (reward, discount, next_q)
    TD3:
      policy: ''
      update_inputs: (self, draw)
      targets_are_due: (self)
      update: (self, batch, *inputs)
      (): (settings, context)
      bases: [rlrun.algorithms.off_policy.OffPolicyAlgorithm]
  rlrun.algorithms.trpo:
    surrogate_loss: (log_prob, old_log_prob, advantage)
    TRPO:
      pi: (self, batch)
      loss: (self, batch, pi)
      fisher: (self, batch, pi)
      update_actor: (self, batch)
      update_critic: (self, batch, index)
      learn: (self, rollout, step)
      (): (settings, context)
      bases: [rlrun.algorithms.on_policy.ActorCriticAlgorithm]
  rlrun.algorithms.vae:
    squared_error: (drawn, target)
    kl_from_prior: (mean, log_variance)
    kl_penalty: (kl, beta, capacity)
    VAE:
      policy: ''
      random_steps: ''
      loss: (self, examples)
      learn: (self, rollout, step)
      settle: (self)
      examples: (self, rollout)
      assess: (self, examples)
      (): (settings, context)
      bases: [rlrun.algorithms.cadence.LearnsInRounds]
  rlrun.algorithms.value_based:
    td_error: (q_taken, td_target, td_rate)
    ValueBased:
      policy: ''
      next_value: (self, batch, *inputs)
      loss: (self, batch, q, error)
      update: (self, batch, *inputs)
      (): (settings, context, members=..., lookahead=...)
      bases: [rlrun.algorithms.off_policy.OffPolicyAlgorithm]
  rlrun.api: {PathLike: '', train: '(overrides=..., *, config_dir=..., quiet=...)', resume: '(run, overrides=..., *, quiet=...)',
    load: '(run, checkpoint=...)'}
  rlrun.cli: {COMMANDS: '', main: (argv=...)}
  rlrun.cli.arguments:
    Arguments: {positional: '', values: '', flags: '', overrides: '', only: '(self, what, usage)', override: '(self, key)',
      (): '(positional=..., values=..., flags=..., overrides=...)'}
    parse_arguments: (args, keys=..., flags=..., *, overrides=...)
    FlagParser: {error: '(self, message)', (): ()}
  rlrun.cli.check: {main: (args)}
  rlrun.cli.compare: {main: (args)}
  rlrun.cli.eval: {main: (args)}
  rlrun.cli.export: {main: (args)}
  rlrun.cli.inspection: {print_config: '(composition, what, package)', complete: '(composer, words)'}
  rlrun.cli.list: {main: (args)}
  rlrun.cli.multirun: {multirun: '(composer, options)'}
  rlrun.cli.play: {main: (args)}
  rlrun.cli.resume: {main: (args)}
  rlrun.cli.sync: {main: (args)}
  rlrun.cli.train: {main: (args)}
  rlrun.cli.tune: {main: (args)}
  rlrun.cli.ui: {main: (args)}
  rlrun.deploy: {}
  rlrun.deploy.agent:
    Agent: {reset: (self), act: '(self, obs, greedy=...)', (): '(network, observation_spec, action_spec, seed=..., compile=...)'}
  rlrun.deploy.export: {OPSET: '', STATE: '', NEXT_STATE: '', ACTION: '', to_onnx: (agent), input_name: (leaf), describe: (model),
    dtype_of: (end), shape_of: (end)}
  rlrun.deploy.graph:
    torch_dtype: (dtype)
    AgentGraph: {forward: '(self, arrays, state=...)', (): (agent)}
    encode: (spec, arrays)
    decode: (spec, action)
  rlrun.deploy.output: {output_path: '(key, value, suffixes, *, force)', whole_file: (path)}
  rlrun.deploy.playback:
    Playback: {show: '(self, episodes)', record: '(self, path, episodes)', (): '(agent, screen, settings)'}
  rlrun.deploy.screen:
    Screen: {frames_a_second: '', picture: (self), was_closed: (self), close: (self), (): '(settings, asked_by, *, window)'}
  rlrun.deploy.verification: {verify: '(model, agent)', sample_observations: '(spec, steps, batch)'}
  rlrun.deploy.video: {FORMATS: '', write_video: '(path, frames, frames_a_second)'}
  rlrun.dials:
    Dials: {add: '(self, name, schedule)', advance: '(self, step)', (): '(total_steps, device)'}
  rlrun.envs: {make_envs: '(settings, *, num_envs=..., threads=..., training=...)', make_env: '(settings, render_mode=...)'}
  rlrun.envs.atari:
    RESEED_AFTER: ''
    AtariEnvs:
      reset: (self, seeds)
      step: (self, action)
      state_dict: (self)
      load_state_dict: (self, state)
      close: (self)
      (): (settings, num_envs, threads, *, restorable)
      bases: [rlrun.envs.base.Envs]
  rlrun.envs.atari_ids: {atari_games: (), atari_protocol: (env_id)}
  rlrun.envs.atari_single:
    make_single_atari: (settings, render_mode)
    SingleAtari: {reset: '(self, *, seed=..., options=...)', step: '(self, action)', render: (self), close: (self), (): '(settings,
        render_mode=...)'}
  rlrun.envs.base:
    Episode: {env_index: '', score: '', length: '', info: '', (): '(env_index, score, length, info)'}
    Step: {obs: '', reward: '', terminated: '', truncated: '', last_obs: '', episodes: '', (): '(obs, reward, terminated,
        truncated, last_obs, episodes)'}
    Envs: {num_envs: '', observation_spec: '', action_spec: '', time_limit: '', own_observation_spec: '', reset: '(self, seeds)',
      step: '(self, action)', state_dict: (self), load_state_dict: '(self, state)', close: (self)}
    NotRestorable: {}
  rlrun.envs.building: {build_env: '(spec, settings, render_mode=...)', time_limit: (env)}
  rlrun.envs.checks: {check_seeds: '(seeds, indices, *, first_reset)', check_started: (started), decode_actions: '(actions,
      spec, num_envs)'}
  rlrun.envs.checkup:
    Budget:
      bases: [rlrun.envs.checkup.random_play.Budget]
    Checkup: {play: '', faults: '', warnings: '', seeding_works: '', resume_is_exact: '', (): '(play, faults=..., warnings=...,
        seeding_works=..., resume_is_exact=...)'}
    check_up: (settings, envs, seed, budget)
  rlrun.envs.checkup.advice: {advice: '(play, settings, envs)'}
  rlrun.envs.checkup.gymnasium_checker: {checker_complaints: '(env, observations)'}
  rlrun.envs.checkup.random_play:
    Budget: {episodes: '', cap: '', seconds: '', (): '(episodes, cap, seconds)'}
    RandomPlay: {returns: '', lengths: '', endings: '', ranges: '', last_info_keys: '', outside_space: '', without_actions: '',
      steps: '', seconds: '', fault: '', speed: '', observe: '(self, name, values)', (): '(returns=..., lengths=..., endings=...,
        ranges=..., last_info_keys=..., outside_space=..., without_actions=..., steps=..., seconds=..., fault=...)'}
    RandomPlayer: {play: '(self, budget)', (): '(env, observations, actions, seed)'}
  rlrun.envs.checkup.repeatability: {seeding_fault: '(settings, seed, speed)', resume_fault: '(settings, seed, speed)'}
  rlrun.envs.emulators: {time_limit: (settings), make_emulators: '(settings, num_envs, threads)', fire_action: (emulators)}
  rlrun.envs.history:
    MOST_STEPS: ''
    History: {next_seed: '', add_step: '(self, action, outcome)', add_frame: '(self, frame)', state_dict: '(self, spec)',
      confirm: '(self, saved, index)', actions: '', checksum: '', seed: '', steps: '', (): '(seed, *, keep_actions)'}
    saved_actions: (saved, index)
    saved_envs: (state, num_envs)
  rlrun.envs.local:
    LocalEnvs:
      reset: (self, seeds)
      step: (self, action)
      state_dict: (self)
      load_state_dict: (self, state)
      close: (self)
      (): (spec, settings, indices, *, restorable)
      bases: [rlrun.envs.base.Envs]
  rlrun.envs.lookup: {find_spec: (env_id)}
  rlrun.envs.navigation:
    LENGTH: ''
    HALF_WIDTH: ''
    ROBOT_RADIUS: ''
    PALLET_RADIUS: ''
    GOAL_RADIUS: ''
    LONGEST_STRIDE: ''
    SHARPEST_TURN: ''
    CELLS: ''
    CELL_SIZE: ''
    INFLATION: ''
    ARRIVAL_REWARD: ''
    CRASH_REWARD: ''
    STEP_REWARD: ''
    Navigation: {metadata: '', reset: '(self, *, seed=..., options=...)', step: '(self, action)', render: (self), (): '(pallets=...,
        render_mode=...)'}
  rlrun.envs.pixels:
    has_display: ()
    allow_drawing_without_display: ()
    as_rgb_bytes: (drawn)
    cannot_draw: (settings, asked_by, error)
    Pixels: {observation: '(self, observation)', (): '(env, height, width, grayscale)'}
  rlrun.envs.player:
    RESEED_AFTER: ''
    Ending: ''
    Player: {reset: '(self, seed)', step: '(self, action, policy_action)', state_dict: '(self, spec)', load_state_dict: '(self,
        saved, spec)', (): '(env, index, settings, spec, row, *, restorable)'}
  rlrun.envs.quirks: {quieten_mujoco: (spec), render: (env), forgetter: (env)}
  rlrun.envs.worker:
    Worker: {send: '(self, method, *arguments)', receive: '(self, timeout)', stop: '(self, deadline)', (): (indices)}
  rlrun.envs.worker_main: {serve: '(socket, parent, started_by_main_thread)'}
  rlrun.envs.workers:
    WorkerEnvs:
      reset: (self, seeds)
      step: (self, action)
      state_dict: (self)
      load_state_dict: (self, state)
      close: (self)
      (): (spec, settings, num_envs, *, restorable)
      bases: [rlrun.envs.base.Envs]
  rlrun.errors:
    Refusal: {}
    RunFailure: {}
    suggest: (word, valid)
    how_it_died: (status)
  rlrun.extras: {require_extra: '(extra, asked_by)', missing_extra: '(extra, asked_by)'}
  rlrun.files: {typed_path: '(typed, cwd=...)', obstacle_to_writing: (folder), cache_folder: (), write_atomically: '(path,
      content)'}
  rlrun.importing: {import_module: '(name, source)', import_object: '(path, key)', instantiate: '(entry, key, *args)'}
  rlrun.interfaces:
    State: ''
    Metrics: ''
    Examples: ''
    Mode: ''
    P: ''
    Compile: {__call__: '(self, step, name)'}
    run_as_written: (step, name)
    Stateful: {state_dict: (self), load_state_dict: '(self, state, /)'}
    Journal: {start: '', stop: '', row_bytes: '', read: '', (): '(start, stop, row_bytes, read)'}
    JournalPieces: ''
    Torso: {features: '', carry_size: '', forward: '(self, obs)', step: '(self, obs, carry)', unroll: '(self, obs, first,
        carry)'}
    Decision: {action: '', carry: '', extras: '', (): '(action, carry, extras)'}
    Normalizer: {__call__: '(self, obs)', update: '(self, rollout)'}
    Policy: {normalizer: '', carry_size: '', recurrent: '', draw_noise: '(self, rng, count)', forward: '(self, obs, carry,
        noise, mode)'}
    Learner:
      policy: ''
      device: ''
      updates: ''
      rollout_steps: ''
      random_steps: ''
      train_on: (self, rollout, step)
      advance: (self, step)
      settle: (self)
      start_from: (self, state)
      prefill: (self, state, source)
      bases: [rlrun.interfaces.Stateful]
    Assessment: {metrics: '', pictures: '', (): '(metrics, pictures)'}
    Predictor:
      examples: (self, rollout)
      assess: (self, examples)
      bases: [rlrun.interfaces.Learner]
  rlrun.kernels:
    StepCompiler:
      bases: [rlrun.kernels.compiler.StepCompiler]
    find_compiler: ()
  rlrun.kernels.build: {find_compiler: (), read_source: (name), load_kernels: (source), load_runtime: ()}
  rlrun.kernels.compiler:
    P: ''
    MAX_SIGNATURES: ''
    StepCompiler: {__call__: '(self, step, name)', (): '(threads, notify)'}
  rlrun.kernels.decompositions: {DECOMPOSITIONS: '', one_hot: '(index, num_classes=...)'}
  rlrun.kernels.decompositions.layers: {softmax: '(x, dim, _half_to_float)', softmax_backward: '(grad, output, dim, _dtype)',
    log_softmax: '(x, dim, _half_to_float)', log_softmax_backward: '(grad, output, dim, _dtype)', layer_norm: '(x, shape,
      weight, bias, eps)', layer_norm_backward: '(grad, x, shape, centre, scale, weight, *_)', gelu: '(x, approximate=...)',
    gelu_backward: '(grad, x, approximate=...)', mish: (x), log_sigmoid: (x), log_sigmoid_backward: '(grad, x, _tail)', nan_to_num: '(x,
      nan=..., high=..., low=...)'}
  rlrun.kernels.decompositions.losses: {mse_loss: '(x, target, reduction=...)', mse_loss_backward: '(grad, x, target, reduction)',
    huber_loss: '(x, target, reduction=..., delta=...)', huber_loss_backward: '(grad, x, target, reduction, delta)', smooth_l1_loss: '(x,
      target, reduction=..., beta=...)', smooth_l1_loss_backward: '(grad, x, target, reduction, beta)', binary_cross_entropy_with_logits: '(x,
      target, weight=..., pos_weight=..., reduction=...)'}
  rlrun.kernels.decompositions.moving: {cat: '(tensors, dim=...)', stack: '(tensors, dim=...)', repeat: '(x, repeats)', flip: '(x,
      dims)', pad: '(x, widths, value=...)', select_backward: '(grad, shape, dim, index)', slice_backward: '(grad, shape,
      dim, start, end, step)', index_select: '(x, dim, index)', index_add_: '(x, dim, index, source, alpha=...)', index_copy_: '(x,
      dim, index, source)', index_put_: '(x, indices, values, accumulate=..., _unsafe=...)', one_hot: '(index, num_classes=...)'}
  rlrun.kernels.decompositions.products: {bmm: '(a, b)', mm: '(a, b)', mv: '(matrix, vector)', dot: '(a, b)', add_product: '(bias,
      a, b, beta=..., alpha=...)'}
  rlrun.kernels.decompositions.reductions: {Dims: '', mean: '(x, dim=..., keepdim=..., dtype=...)', var: '(x, dim=..., correction=...,
      keepdim=...)', std: '(x, dim=..., correction=..., keepdim=...)', var_mean: '(x, dim=..., correction=..., keepdim=...)',
    std_mean: '(x, dim=..., correction=..., keepdim=...)', vector_norm: '(x, order=..., dim=..., keepdim=..., dtype=...)',
    logsumexp: '(x, dim, keepdim=...)', logaddexp: '(a, b)', any_: '(x, dim=..., keepdim=...)', all_: '(x, dim=..., keepdim=...)'}
  rlrun.kernels.decompositions.table: {DECOMPOSITIONS: '', decomposes: (*names)}
  rlrun.kernels.elementwise: {Arguments: '', convert: '(expression, source, target)', literal: '(value, dtype)', ARITHMETIC: '',
    MASKS: '', PREDICATES: ''}
  rlrun.kernels.emit:
    Call: {source: '', operands: '', length: '', divisible: '', (): '(source, operands, length, divisible)'}
    emit: (kernel)
    translation_unit: (prelude, sources)
  rlrun.kernels.fusion:
    MAX_LOADS: ''
    MAX_ASSIGNS: ''
    Loop: {assigns: '', loads: '', stores: '', accepts: '(self, node)', prepend: '(self, node)', (): '(assigns, loads, stores)'}
    Kernel: ''
    fuse: (nodes)
  rlrun.kernels.graph:
    C_TYPES: ''
    NotCompilableError: {}
    Role: {ARGUMENT: '', PERSISTENT: '', RESULT: '', TEMPORARY: ''}
    Buffer: {role: '', storage: '', (): '(role, storage)'}
    View: {buffer: '', dtype: '', offset: '', shape: '', strides: '', numel: '', expand: '(self, shape)', squeeze: (self),
      restride: '(self, shape, strides)', (): '(buffer, dtype, offset, shape, strides)'}
    Reduction: {combine: '', identity: '', (): '(combine, identity)'}
    Assign: {out: '', expression: '', inputs: '', reduction: '', (): '(out, expression, inputs, reduction=...)'}
    Statement: {out: '', code: '', inputs: '', (): '(out, code, inputs)'}
    Matmul: {out: '', inputs: '', (): '(out, inputs)'}
    Node: ''
    Graph: {nodes: '', arguments: '', result: '', (): '(nodes, arguments, result)'}
  rlrun.kernels.lowering:
    UNINITIALISED: ''
    REDUCTIONS: ''
    MUTATIONS: ''
    Lowering: {supports: '(self, name)', lower: '(self, name, out, arguments)', (): '(view, temporary)'}
  rlrun.kernels.patches: {convolve_distinct_patches: '(layers, images, pixel_scale)'}
  rlrun.kernels.program:
    ELEMENTS_PER_THREAD: ''
    MULTIPLY_ADDS_PER_THREAD: ''
    CACHE_LINE: ''
    AliasedStateError: {}
    Program: {run: '(self, addresses)', (): '(graph, threads)'}
  rlrun.kernels.recorder: {recording_threads: '', record: '(step, args, kwargs)'}
  rlrun.kernels.trees: {map_tensors: '(function, tree)', leaves: (tree), describe: '(items, signature, addresses)', with_fresh_containers: (tree)}
  rlrun.models: {}
  rlrun.models.actor_critic:
    Actor:
      distribution: (self, features, obs)
      draw_noise: (self, rng, count)
      forward: (self, obs, carry, noise, mode)
      unroll_actor: (self, obs, first, carry)
      (): (model, actions, log_std_init=..., role=...)
      bases: [rlrun.interfaces.Policy]
    ActorCritic:
      parameter_groups: (self)
      forward: (self, obs, carry, noise, mode)
      value: (self, obs, carry)
      unroll: (self, obs, first, carry)
      unroll_critic: (self, obs, first, carry)
      (): (model, actions, shared, log_std_init=..., values=...)
      bases: [rlrun.models.actor_critic.Actor]
    ActorQCritic:
      forward: (self, obs, carry, noise, mode)
      softmax: (self, features, obs)
      evaluate: (self, obs)
      value: (self, obs, carry)
      (): (model, actions, shared)
      bases: [rlrun.models.actor_critic.ActorCritic]
  rlrun.models.autoencoder:
    without_batch_norm: (layers)
    ToPixels: {forward: '(self, features)', (): '(inputs, kernel, stride, shape)'}
    Decoder: {forward: '(self, code)', (): '(inputs, shape, architecture, batch_norm)'}
    Autoencoder:
      mean_frame: ''
      frames_seen: ''
      latent_mean: ''
      latent_variance: ''
      encode: (self, image)
      decode: (self, latent, action)
      note_frames: (self, frames)
      measure_statistics: (self, image, action)
      encoder_for_agents: (self, normalize)
      draw_noise: (self, rng, count)
      forward: (self, obs, carry, noise, mode)
      (): (inputs, architecture, batch_norm, channels_drawn, action_size)
      bases: [rlrun.interfaces.Policy]
  rlrun.models.bounded_actors:
    LOG_STD_RANGE: ''
    Network: {forward: '(self, obs)', (): '(model, outputs)'}
    BoundedActor:
      draw_noise: (self, rng, count)
      (): (model, action_size, outputs)
      bases: [rlrun.interfaces.Policy]
    DeterministicActor:
      forward: (self, obs, carry, noise, mode)
      (): (model, action_size, noise_std, ou_theta)
      bases: [rlrun.models.bounded_actors.BoundedActor]
    SquashedGaussianActor:
      gaussian: (self, obs)
      forward: (self, obs, carry, noise, mode)
      (): (model, action_size)
      bases: [rlrun.models.bounded_actors.BoundedActor]
  rlrun.models.cnn:
    NATURE_CONVS: ''
    SMALL_CONVS: ''
    Shortcut: ''
    convs_for: (settings, shape)
    architecture_of: (settings, shape, latent_size, frames)
    PixelConv: {scale: '', forward: '(self, pixels)'}
    ImageTower: {forward: '(self, image)', (): '(shape, pixel_scale, settings, batch_norm=...)'}
    CNN:
      forward: (self, obs)
      (): (inputs, settings, members=...)
      bases: [rlrun.interfaces.Torso]
    automatic: (inputs, settings, members=...)
  rlrun.models.encoder:
    without_padding: (stack, frames)
    Encoder: {features: '(self, image)', forward: '(self, image)', replace_image: '(self, obs, gradient_share=...)', (): '(inputs,
        architecture, batch_norm=...)'}
    OnLatents:
      forward: (self, obs)
      (): (inputs, settings, members=...)
      bases: [rlrun.interfaces.Torso]
    EncodingPolicy:
      draw_noise: (self, rng, count)
      forward: (self, obs, carry, noise, mode)
      (): (encoder, on_latents)
      bases: [rlrun.interfaces.Policy]
  rlrun.models.factory:
    SeparateMembers:
      forward: (self, obs)
      (): (members)
      bases: [rlrun.interfaces.Torso]
    Model: {build: '', settings: '', inputs: '', normalize_obs: '', conv_shortcut: '', normalizer: (self), torso: '(self,
        role=..., *, action_size=..., members=...)', head: '(self, torso, outputs, gain=..., members=...)', (): '(build, settings,
        inputs, normalize_obs, conv_shortcut=...)'}
  rlrun.models.inputs:
    Inputs: {vector_size: '', images: '', pixel_scales: '', of: (spec), with_action: '(self, size)', (): '(vector_size, images,
        pixel_scales)'}
    append_action: (obs, action)
    allowed_actions: (obs)
  rlrun.models.layers:
    ACTIVATIONS: ''
    HIDDEN_GAIN: ''
    initialize: (layer, init, gain=...)
    EnsembleLinear: {forward: '(self, inputs)', (): (members)}
    EnsembleLayerNorm: {forward: '(self, inputs)', (): '(width, members)'}
    linear: (inputs, outputs, init, gain=..., members=...)
    dense_layers: (widths, settings, members=..., batch_norm=...)
    scale_gradient: (values, factor)
  rlrun.models.mlp:
    MLP:
      forward: (self, obs)
      (): (inputs, settings, members=...)
      bases: [rlrun.interfaces.Torso]
  rlrun.models.normalizers:
    LIMIT: ''
    RunningMoments: {count: '', mean: '', variance: '', update: '(self, rows)', deviation: (self), (): (shape)}
    ObservationNormalizer: {forward: '(self, obs)', update: '(self, rollout)', (): '(vector_size, enabled)'}
    RewardNormalizer: {running_sum: '', forward: '(self, reward)', update: '(self, rollout)', adopt_statistics: '(self, state)',
      (): '(num_envs, gamma, enabled)'}
  rlrun.models.q_networks:
    QNetwork: {forward: '(self, obs)', (): '(model, actions, *, dueling=..., members=..., role=...)'}
    Critics: {forward: '(self, obs, action)', (): '(model, action_size, members)'}
    Target: {forward: '(self, *inputs)', follow: '(self, tau)', (): (online)}
  rlrun.models.q_policy:
    Selector: {name: '', epsilon: '', temperature: '', (): '(name, epsilon=..., temperature=...)'}
    disagreement: (q)
    select: (selector, q, allowed, noise, member)
    QPolicy:
      draw_noise: (self, rng, count)
      forward: (self, obs, carry, noise, mode)
      (): (model, q, actions, acting, evaluating)
      bases: [rlrun.interfaces.Policy]
  rlrun.models.recurrent:
    LSTM:
      normalization: ''
      step: (self, obs, carry)
      unroll: (self, obs, first, carry)
      (): (inputs, settings)
      bases: [rlrun.interfaces.Torso]
    LayerNormLSTM:
      normalization: ''
      bases: [rlrun.models.recurrent.LSTM]
  rlrun.ops: {}
  rlrun.ops.distributions:
    mask_actions: (scores, allowed)
    pick: (values, action)
    Distribution: {sample: '(self, noise)', mode: (self), log_prob: '(self, action)', entropy: (self), detach: (self), kl: '(self,
        other)'}
    Categorical: {log_probs: '', from_logits: (logits), probs: '', sample: '(self, noise)', mode: (self), log_prob: '(self,
        action)', expectation: '(self, values)', entropy: (self), detach: (self), kl: '(self, other)', (): (log_probs)}
    MultiCategorical: {parts: '', sample: '(self, noise)', mode: (self), log_prob: '(self, action)', entropy: (self), detach: (self),
      kl: '(self, other)', (): (parts)}
    Gaussian: {mean: '', log_std: '', sample: '(self, noise)', mode: (self), log_prob: '(self, action)', entropy: (self),
      detach: (self), kl: '(self, other)', squashed_sample: '(self, noise)', (): '(mean, log_std)'}
  rlrun.ops.losses: {total: (terms), td_loss: '(error, weight, kind=...)', policy_gradient_loss: '(log_prob, advantage)'}
  rlrun.ops.returns:
    Discounts: {bootstrap: '', trace: '', (): '(bootstrap, trace)'}
    discounts: (terminated, truncated, gamma)
    next_values: (following, at_limit, truncated)
    discounted_sum: (terms, weights)
    generalized_advantages: (reward, value, next_value, discount, gae_lambda)
    monte_carlo_returns: (reward, discount, at_limit=...)
    retrace: (reward, q, next_value, discount, trace)
    n_step_return: (reward, discount)
  rlrun.ops.statistics: {standardize: (values), explained_variance: '(prediction, target)', approximate_kl: (log_ratio), joint_norm: (tensors)}
  rlrun.optim: {}
  rlrun.optim.fisher_blocks:
    Block: {parameters: '', state: '', solve: '(self, gradients, damping)', invert: (self)}
    KnownBlock:
      solve: (self, gradients, damping)
      (): (parameter, fisher)
      bases: [rlrun.optim.fisher_blocks.Block]
    LayerBlock:
      estimate: (self, inputs, slopes)
      (): (layer)
      bases: [rlrun.optim.fisher_blocks.Block]
    LayerNormBlock:
      estimate: (self, inputs, slopes)
      solve: (self, gradients, damping)
      (): (layer)
      bases: [rlrun.optim.fisher_blocks.LayerBlock]
    KroneckerBlock:
      estimate: (self, inputs, slopes)
      invert: (self)
      solve: (self, gradients, damping)
      (): (layer)
      bases: [rlrun.optim.fisher_blocks.LayerBlock]
  rlrun.optim.kfac:
    Passes: ''
    KFAC: {watching: (self), observe: '(self, passes, log_likelihood)', invert: (self), solve: '(self, parameters, gradients)',
      state_dict: (self), load_state_dict: '(self, state)', (): '(network, decay, damping, known)'}
  rlrun.optim.optimizer:
    Optimizer: {parameters: '(self, roles=...)', minimize: '(self, loss, roles=...)', apply: '(self, gradients, roles=...)',
      state_dict: (self), load_state_dict: '(self, state)', (): '(rule, settings, groups, dials, compile)'}
  rlrun.optim.rules:
    Rule: {initial_state: (self), step: '(self, gradients)', filled: '(self, value)', decayed: '(self, parameter, gradient)',
      (): '(settings, parameters, lr)'}
    Adam:
      initial_state: (self)
      step: (self, gradients)
      bases: [rlrun.optim.rules.Rule]
    AdamW:
      decayed: (self, parameter, gradient)
      bases: [rlrun.optim.rules.Adam]
    RMSprop:
      initial_state: (self)
      step: (self, gradients)
      bases: [rlrun.optim.rules.Rule]
    SGD:
      initial_state: (self)
      step: (self, gradients)
      bases: [rlrun.optim.rules.Rule]
  rlrun.optim.trust_region: {Product: '', flatten: (tensors), assign: '(parameters, vector)', flat_gradient: '(scalar, parameters,
      create_graph=...)', fisher_product: '(kl, parameters, damping)', conjugate_gradient: '(product, target, steps)', natural_step: '(product,
      gradient, max_kl, cg_steps)', line_search: '(parameters, step, fractions, acceptable)'}
  rlrun.replay: {}
  rlrun.replay.finished_steps:
    Outcomes: {obs: '', first: '', carry: '', action: '', returns: '', weight: '', (): '(obs, first, carry, action, returns,
        weight)'}
    FinishedSteps: {can_draw: (self), add: '(self, rollout, at_limit)', prefill: '(self, state, source)', draw: '(self, count)',
      state_dict: (self), load_state_dict: '(self, state)', (): '(make_replay, gamma, window, carry_size)'}
  rlrun.replay.memory: {usable_bytes: (), require_room: '(capacity, transition_bytes)'}
  rlrun.replay.prioritized:
    PrioritizedReplay:
      add: (self, rollout, drawable=...)
      admit: (self, row, env)
      draw: (self, count)
      update: (self, draw, errors)
      prefill: (self, state, source, drawable=...)
      state_dict: (self)
      load_state_dict: (self, state)
      (): (settings, observations, actions, num_envs, dials, rng, **layout)
      bases: [rlrun.replay.uniform.UniformReplay]
  rlrun.replay.ring:
    Layout: ''
    Rows: ''
    row_bytes: (layout)
    Ring: {write: '(self, start, rows)', read: '(self, start, stop)', journal: '(self, start, stop)', load: '(self, pieces)',
      (): '(layout, size)'}
    Queue: {append: '(self, rows)', load: '(self, start, stop, pieces)', (): (layout)}
  rlrun.replay.store:
    StepStore: {oldest: '', add: '(self, rollout)', column: '(self, name, row, env)', observation: '(self, row, env)', last_observation: '(self,
        row, env)', state_dict: (self), load_state_dict: '(self, state)', require_like: '(self, state, source)', (): '(observations,
        actions, extras, num_envs, capacity)'}
  rlrun.replay.sum_tree:
    SumTree: {total: '', set: '(self, index, mass)', find: '(self, position)', (): (size)}
  rlrun.replay.uniform:
    Draw: {row: '', env: '', weight: '', (): '(row, env, weight)'}
    Transitions: {obs: '', action: '', reward: '', terminated: '', truncated: '', next_obs: '', weight: '', (): '(obs, action,
        reward, terminated, truncated, next_obs, weight)'}
    UniformReplay: {starts: '', slots: '(self, row, env)', slot_count: '', add: '(self, rollout)', draw: '(self, count)',
      numbered: '(self, numbers)', update: '(self, draw, errors)', transitions: '(self, draw, steps)', windows: '(self, draw)',
      tensor: '(self, array)', tensors: '(self, arrays)', prefill: '(self, state, source)', state_dict: (self), load_state_dict: '(self,
        state)', (): '(settings, observations, actions, num_envs, dials, rng, window=..., extras=...)'}
  rlrun.replay.whole_episodes:
    Steps: {obs: '', action: '', reward: '', terminated: '', truncated: '', (): '(obs, action, reward, terminated, truncated)'}
    WholeEpisodes: {longest_unfinished: (self), add: '(self, rollout)', take: (self), state_dict: (self), load_state_dict: '(self,
        state)', (): '(num_envs, device)'}
  rlrun.reports: {}
  rlrun.reports.comparison:
    FEWEST_SEEDS: ''
    FEWEST_SEEDS_AN_ENV: ''
    Estimate: {n: '', iqm: '', ci: '', of: (strata), (): '(n, iqm, ci)'}
    Standing: {group: '', scores: '', overall: '', by_env: '', (): '(group, scores, overall, by_env)'}
    Pair: {first: '', second: '', probability: '', p_value: '', has_enough_seeds: '', winner: '', verdict: '', (): '(first,
        second, probability, p_value, has_enough_seeds)'}
    Comparison: {standings: '', pairs: '', ranges: '', flags: '', is_of_predictors: '', usual_metric: '', envs: '', (): '(standings,
        pairs, ranges, flags)'}
    by_seed: (runs)
    compare: (collection, by=...)
  rlrun.reports.curves:
    Curve: {steps: '', iqm: '', band: '', (): '(steps, iqm, band)'}
    curve_of: (runs, metric)
  rlrun.reports.figure: {draw: '(comparison, metric, file_format)'}
  rlrun.reports.flags: {flags_of: '(collection, grouping)'}
  rlrun.reports.grouping:
    Group: {label: '', settings: '', by_env: '', runs: '', (): '(label, settings, by_env)'}
    Grouping: {groups: '', keys: '', confounded: '', pooled: '', (): '(groups, keys, confounded, pooled)'}
    bucket: (items, key)
    group_runs: (runs, by=..., swept=...)
  rlrun.reports.runs:
    Run: {folder: '', settings: '', status: '', steps: '', score: '', is_predictor: '', read: (folder), env: '', (): '(folder,
        settings, status, steps, score, is_predictor=...)'}
    Collection: {runs: '', swept: '', missing: '', add: '(self, folders)', add_sweep: '(self, path)', (): '(runs=..., swept=...,
        missing=...)'}
    collect: (references, cwd, uri)
  rlrun.reports.statistics: {Scores: '', Strata: '', CONFIDENCE: '', RESAMPLES: '', interquartile_mean: (scores), bootstrap_iqms: '(strata,
      resamples=...)', iqm_interval: '(strata, resamples=...)', probability_of_improvement: '(a, b)', p_value: '(a, b, resamples=...)',
    holm: '(p_values, family_size)'}
  rlrun.reports.tables: {as_text: (comparison), describe_scale: (comparison), as_json: (comparison), as_csv: (comparison),
    csv_text: (rows)}
  rlrun.reports.text: {label_of: (settings), printable: (text), counted: '(count, noun)', number: (value), table: (rows)}
  rlrun.rollout:
    Obs: ''
    map_obs: (obs, index)
    Endings: {time: '', env: '', obs: '', carry: '', (): '(time, env, obs, carry)'}
    Rollout: {obs: '', first: '', action: '', reward: '', terminated: '', truncated: '', extras: '', carry: '', endings: '',
      length: '', size: '', to: '(self, device)', (): '(obs, first, action, reward, terminated, truncated, extras, carry,
        endings)'}
  rlrun.run: {}
  rlrun.run.build:
    Compilers: {steps: '(step, name)', optimizer: '(step, name)', convolutions: '', whole_policy: '', (): '(steps=..., optimizer=...,
        convolutions=...)'}
    choose_compilers: (settings, observations)
    build_algorithm: (settings, observations, actions, compilers, learning=...)
    build_evaluator: (settings, algorithm, player, compilers)
    build_trainer: (settings, envs, folder, callbacks, player=...)
  rlrun.run.config: {}
  rlrun.run.config.compose:
    Composition: {settings: '', hydra: '', notes: '', (): '(settings, hydra, notes)'}
    Composer: {compose: '(self, overrides)', revive: '(self, saved, overrides=...)', (): '(config_dirs=..., config_name=...)'}
  rlrun.run.config.env_ids: {looks_like_id: (option), env_values: '(library, selection, env_id)'}
  rlrun.run.config.interpolation: {MAX_REFERENCES: '', interpolate: (config)}
  rlrun.run.config.library:
    GROUPS: ''
    BUILT_IN: ''
    Layer: {path: '', values: '', chooses: '', group: '', (): '(path, values, chooses)'}
    Selection: {choices: '', layers: '', without: '(self, *groups)', merged: (self), (): '(choices, layers)'}
    Library: {is_group: '(self, name)', options: '(self, group)', file: '(self, path)', describe: '(self, group, option)',
      require: '(self, group, option, also=...)', layer: '(self, path, package=...)', select: '(self, config_name, choices)',
      (): (config_dirs=...)}
  rlrun.run.config.overrides: {OPEN_KEYS: '', parse_override: '(text, sweeping=...)', apply_override: '(config, override)',
    unknown_key: '(key, config)'}
  rlrun.run.config.own_settings: {BASES: '', own_settings: '(group, target)', own_defaults: '(group, target)'}
  rlrun.run.config.pairings: {algorithms_that: (fits), check_options: '(settings, replay, optimizer)', check_pairings: (settings)}
  rlrun.run.config.trees: {Tree: '', merge: '(base, over)', nest: '(key, value)', flatten: '(tree, prefix=...)', lookup: '(tree,
      key, default=...)', differences: '(before, after)', is_under: '(key, prefixes)', written: (value)}
  rlrun.run.config.tuning: {preset_name: '(library, asked, algo, env_names)', preset_values: '(library, config_name, preset,
      selection)', experiment_values: (selection)}
  rlrun.run.config.validation: {validate: (config), checked: '(kind, values, section=..., config=...)'}
  rlrun.run.config.yaml_files:
    MAX_BYTES: ''
    MAX_DEPTH: ''
    MAX_VALUES: ''
    read_text: (path)
    leading_comments: (text)
    description: (path)
    parse: (text, path)
    YamlFolder: {scheme: (), file: '(self, config_path)', is_config: '(self, config_path)', load_config: '(self, config_path)',
      list: '(self, config_path, results_filter)'}
  rlrun.run.continuation: {versions: (), restore: '(plan, trainer, recorder)', prefill_from_other_run: '(trainer, source)',
    start_from_other_run: '(trainer, source)'}
  rlrun.run.cores: {CORES_VARIABLE: '', available_cores: (), cgroup_quotas: '(root=..., membership=...)'}
  rlrun.run.curve: {Series: '', draw_learning_curve: '(rows, title, file)'}
  rlrun.run.fit: {check_fit: '(settings, observations, actions)', algorithms_for: '(observations, actions)'}
  rlrun.run.folder:
    score_of: (summary)
    RunFolder: {path: '', config_file: '', summary_file: '', metrics_file: '', log_file: '', lock_file: '', checkpoints: '',
      artifacts: '', collecting_policy: '', holds_run: (self), read_config: (self), write_config: '(self, config)', read_summary: (self),
      write_summary: '(self, summary)', read_metrics: (self), locked: (self), correct_stale_status: (self), (): (path)}
  rlrun.run.keepsakes:
    Keepsakes:
      on_end: (self, trainer)
      (): (folder, settings)
      bases: [rlrun.training.callbacks.Callback]
  rlrun.run.launch:
    Result: {run_dir: '', summary: '', error: '', signal: '', exit_status: '', (): '(run_dir, summary, error=..., signal=...)'}
    launch: (plan, *, quiet=..., work_in_folder=...)
  rlrun.run.loading: {load_policy: '(reference, checkpoint=..., overrides=..., *, to_act=...)'}
  rlrun.run.logs:
    RunLog: {write_to: '(self, file)', emit: '(self, record)', flush: (self), (): ()}
    messages: (quiet=...)
    stdout_kept_clear: ()
  rlrun.run.metric_rows: {read_rows: (file), parse_row: (line)}
  rlrun.run.mlflow_model: {save_mlflow_model: '(model, folder)'}
  rlrun.run.pictures:
    Pictures:
      on_evaluation: (self, trainer, evaluation)
      (): (folder)
      bases: [rlrun.training.callbacks.Callback]
    grid: (rows)
  rlrun.run.plan:
    CHANGEABLE: ''
    Plan: {settings: '', folder: '', address: '', cwd: '', notes: '', resuming: '', changes: '', (): '(settings, folder, address,
        cwd, notes=..., resuming=..., changes=...)'}
    new_folder_name: (*words)
    plan_run: (settings, cwd, notes=...)
    plan_resume: (folder, overrides, cwd)
    require_vacant: (folder)
  rlrun.run.process: {import_from: '(cwd, run=...)', limit_spinning: (), keep_freed_memory: (), torch_settings: '(threads,
      device)', caught_signals: '(first, second)'}
  rlrun.run.progress:
    ProgressDisplay:
      on_start: (self, trainer)
      on_iteration: (self, trainer, metrics)
      on_evaluation: (self, trainer, evaluation)
      on_end: (self, trainer)
      (): ()
      bases: [rlrun.training.callbacks.Callback]
  rlrun.run.provenance: {MAX_FILE_BYTES: '', Files: '', record_provenance: '(folder, cwd)'}
  rlrun.run.recorder:
    Recorder:
      open: (self, **facts)
      on_log: (self, trainer, row)
      on_checkpoint: (self, trainer)
      on_end: (self, trainer)
      note_progress: (self, trainer)
      write_summary: (self, **news)
      state_dict: (self)
      load_state_dict: (self, state)
      (): (folder, mlflow_run_id)
      bases: [rlrun.training.callbacks.Callback]
  rlrun.run.registry:
    ENTRY_POINT_GROUP: ''
    Entry: {target: '', settings: '', config_dir: '', (): '(target, settings, config_dir=...)'}
    ALGORITHMS: ''
    MODELS: ''
    OPTIMIZERS: ''
    REPLAYS: ''
    algorithms: ()
    plugin_config_dirs: ()
    keys_of: (group, name)
    entry: (group, name)
    load: (group, part)
  rlrun.run.resolve: {resolve: '(settings, observations)'}
  rlrun.run.run:
    Run: {train: (self), (): '(plan, envs, stack)'}
  rlrun.run.saved_policy:
    SavedPolicy:
      fitted_to_env: (self)
      evaluate: (self, episodes)
      (): (folder, settings, checkpoint=...)
      bases: [rlrun.deploy.agent.Agent]
    kept_collecting_policy: (folder, device)
    layout: (observations, actions)
  rlrun.run.sources:
    open_sources: (plan, observations, actions)
    EncoderSource: {load_into: '(self, algorithm)', (): '(settings, observations)'}
    CollectingPolicy: {keep_copy: (self), (): '(reference, settings, folder, observations, actions)'}
  rlrun.run.tracking:
    Address:
      bases: [rlrun.run.tracking.address.Address]
    Tracker:
      bases: [rlrun.run.tracking.tracker.Tracker]
    address_of_run: (folder, uri, cwd)
    check_tracking: (settings)
    find_run: (reference, cwd, uri=...)
    open_instructions: (folder, address)
    open_sweep_instructions: (sweep_path, address)
    resolve_address: (uri, cwd)
    sync: (folder, address)
    sync_sweep: (sweep_path, address, status)
  rlrun.run.tracking.address:
    'OFF': ''
    DEFAULT_STORE: ''
    Address: {private: '', of_file: (file), public: '', file: '', is_web_server: '', redact: '(self, text)', (): (private)}
    without_credentials: (uri)
    resolve_address: (uri, cwd)
  rlrun.run.tracking.description: {DEFAULT_EXPERIMENT: '', TOKEN_TAG: '', FOLDER_TAG: '', RELATIVE_FOLDER_TAG: '', NAME_TAG: '',
    PARENT_TAG: '', MLFLOW_STATUS: '', experiment_name: (config), run_name: (config), params_of: (config), tags_of: '(config,
      summary)', folder_tags: '(folder, address)', folders_in: '(tags, address)', changed_param_tags: '(params, logged, tags)'}
  rlrun.run.tracking.experiments: {Tags: '', folders_of_experiment: '(name, address)'}
  rlrun.run.tracking.links: {UI_HOST: '', UI_PORT: '', runs_table_link: '(server, experiment_id)', record_in_store: '(folder,
      address)', run_link: '(folder, address)', open_instructions: '(folder, address)', open_sweep_instructions: '(sweep_path,
      address)'}
  rlrun.run.tracking.local_store: {ARTIFACTS: '', database_url: (file), new_artifact_location: (file), create_store: (file),
    repair_artifact_paths: (file), is_store: (file), tags_of_run: '(file, run_id)'}
  rlrun.run.tracking.lookup: {address_of_run: '(folder, uri, cwd)', own_store: '(folder, cwd)', is_run_id: (reference), find_run: '(reference,
      cwd, uri=...)'}
  rlrun.run.tracking.metric_feed:
    BATCH_SIZE: ''
    Point: {key: '', value: '', timestamp: '', step: '', (): '(key, value, timestamp, step)'}
    MetricFeed: {first_time: (self), batches: '(self, highest_steps)', (): (file)}
  rlrun.run.tracking.mirror:
    Mirror: {run: (self), (): '(folder, address, trainer_pid)'}
    main: ()
  rlrun.run.tracking.names: {MAX_KEY_LENGTH: '', MAX_VALUE_LENGTH: '', valid_key: (key), check_tracking: (settings)}
  rlrun.run.tracking.record:
    RECORD_FILE: ''
    Record: {token: '', folder: '', store: '', store_relative: '', run_id: '', experiment_id: '', status_sent: '', (): '(token=...,
        folder=..., store=..., store_relative=..., run_id=..., experiment_id=..., status_sent=...)'}
    location: (folder, address)
    read_record: (folder)
    update_record: (folder, /, **changes)
    sending_lock: (folder)
    claim: (folder, address)
  rlrun.run.tracking.sender:
    Sender: {has_news: (self), send: (self), (): '(folder, store)'}
    sync: (folder, address)
    note_run_id: (folder, run_id)
  rlrun.run.tracking.store:
    PRIVATE_BY_DEFAULT: ''
    LOCAL_WORK_SECONDS: ''
    set_mlflow_defaults: ()
    Store: {client: '(self, payload_bytes=...)', explaining_failures: (self), get_run: '(self, run_id)', run_of: '(self, folder,
        experiment, name, start_time)', upload: '(self, run, file, destination)', set_status: '(self, run, status, end_time)',
      (): '(address, allow=...)'}
    require_not_deleted: (run, folder)
  rlrun.run.tracking.sweep: {SWEEP_FILE: '', holds_sweep: (path), read_sweep: (path), runs_of_sweep: (path), status_of_sweep: (path),
    parent_run: '(store, sweep_path, experiment)', sync_sweep: '(sweep_path, address, status)', send_sweep: '(sweep_path,
      store, status)'}
  rlrun.run.tracking.sweep_sender:
    SweepSender: {has_news: (self), send: (self), (): '(path, store)'}
  rlrun.run.tracking.tracker:
    Tracker: {start: (self), run_id: '', finish: (self), abandon: (self), (): '(folder, address)'}
  rlrun.run.tracking.ui_server:
    UiServer: {link_once_ready: (self), wait: (self), (): '(process, log, address, port)'}
    serving_ui: (address, port)
  rlrun.run.tracking.uploads:
    Stamp: ''
    stamp: (file)
    files_under: (folder)
    files_of_run: (folder)
    Uploads: {pending: '(self, files)', send: '(self, run, files)', (): (store)}
  rlrun.seeding: {seed_sequence: '(seed, *path)', generator: '(seed, *path)', derive_seed: '(seed, *path)'}
  rlrun.settings: {}
  rlrun.settings.algorithm:
    ALL_ACTIONS: ''
    Supports: {actions: '', replays: '', optimizers: '', roles: '', without_optimizer: '', recurrent: '', action_masks: '',
      unbounded_actions: '', models: '', learns_policy: '', (): '(actions=..., replays=..., optimizers=..., roles=..., without_optimizer=...,
        recurrent=..., action_masks=..., unbounded_actions=..., models=..., learns_policy=...)'}
    AlgorithmSettings:
      supports: ''
      gamma: ''
      default_model: ''
      roles_in_use: (self)
      evaluates_greedily: (self)
      samples_per_update: (self, num_envs)
      bases: [rlrun.settings.base.ReplaceablePart]
    CadenceSettings:
      learning_starts: ''
      train_every: ''
      gradient_steps: ''
      bases: [rlrun.settings.algorithm.AlgorithmSettings]
  rlrun.settings.base:
    parse_count: (written)
    Count: ''
    PositiveCount: ''
    Number: ''
    Positive: ''
    NonNegative: ''
    Fraction: ''
    Decay: ''
    Scheduled: ''
    ScheduledFraction: ''
    Settings: {plain: (self), replacing: '(self, key, value)'}
    Part:
      name: ''
      roles: ''
      for_role: (self, role)
      bases: [rlrun.settings.base.Settings]
    ReplaceablePart:
      target: ''
      bases: [rlrun.settings.base.Part]
  rlrun.settings.env:
    Side: ''
    EnvSettings:
      family: ''
      id: ''
      kwargs: ''
      wrappers: ''
      num_envs: ''
      workers: ''
      worker_timeout: ''
      max_episode_steps: ''
      frame_stack: ''
      normalize_obs: ''
      normalize_reward: ''
      clip_reward: ''
      life_loss: ''
      hide: ''
      info_keys: ''
      channels: ''
      pixels: ''
      grayscale: ''
      label: ''
      pixel_size: ''
      bases: [rlrun.settings.base.Part]
    AtariSettings:
      game: ''
      sticky_actions: ''
      frame_skip: ''
      noop_max: ''
      fire_reset: ''
      bases: [rlrun.settings.env.EnvSettings]
  rlrun.settings.model:
    Activation: ''
    Init: ''
    Width: ''
    Widths: ''
    Convs: ''
    DefaultModel:
      hidden: ''
      activation: ''
      init: ''
      bases: [rlrun.settings.base.Settings]
    ModelSettings:
      needs_images: ''
      convolves: ''
      recurrent: ''
      hidden: ''
      activation: ''
      init: ''
      layer_norm: ''
      actor: ''
      critic: ''
      roles: ''
      bases: [rlrun.settings.base.ReplaceablePart]
    CNNSettings:
      convs: ''
      needs_images: ''
      convolves: ''
      bases: [rlrun.settings.model.ModelSettings]
    TwoTowerSettings:
      vector_hidden: ''
      bases: [rlrun.settings.model.CNNSettings]
    AutoSettings:
      needs_images: ''
      bases: [rlrun.settings.model.TwoTowerSettings]
    RecurrentSettings:
      memory: ''
      readout: ''
      recurrent: ''
      bases: [rlrun.settings.model.AutoSettings]
    Architecture:
      convs: ''
      hidden: ''
      activation: ''
      init: ''
      layer_norm: ''
      latent_size: ''
      frames: ''
      as_cnn: (self)
      bases: [rlrun.settings.base.Settings]
    EncoderSettings:
      source: ''
      checkpoint: ''
      frozen: ''
      normalize: ''
      architecture: ''
      needs_images: ''
      convolves: ''
      known_architecture: ''
      bases: [rlrun.settings.model.ModelSettings]
  rlrun.settings.off_policy:
    REPLAYS: ''
    SingleSelectorName: ''
    SelectorName: ''
    Share: ''
    Members: ''
    OffPolicySettings:
      batch_size: ''
      n_step: ''
      random_steps: ''
      target_every: ''
      tau: ''
      bases: [rlrun.settings.algorithm.CadenceSettings]
    ValueSettings:
      dueling: ''
      loss: ''
      td_rate: ''
      selector: ''
      epsilon: ''
      temperature: ''
      eval_selector: ''
      eval_epsilon: ''
      eval_temperature: ''
      supports: ''
      evaluates_greedily: (self)
      bases: [rlrun.settings.off_policy.OffPolicySettings]
    DQNSettings:
      double: ''
      bases: [rlrun.settings.off_policy.ValueSettings]
    EnsembleSettings:
      selector: ''
      eval_selector: ''
      members: ''
      mask_probability: ''
      samples_per_update: (self, num_envs)
      bases: [rlrun.settings.off_policy.DQNSettings]
    QACSettings:
      entropy_coef: ''
      action_samples: ''
      log_std_init: ''
      supports: ''
      bases: [rlrun.settings.off_policy.OffPolicySettings]
    TD3Settings:
      critics: ''
      policy_delay: ''
      target_noise: ''
      target_noise_clip: ''
      noise: ''
      noise_std: ''
      ou_theta: ''
      supports: ''
      bases: [rlrun.settings.off_policy.OffPolicySettings]
    SACSettings:
      critics: ''
      temperature: ''
      tune_temperature: ''
      target_entropy: ''
      target_entropy_share: ''
      supports: ''
      roles_in_use: (self)
      bases: [rlrun.settings.off_policy.OffPolicySettings]
  rlrun.settings.on_policy:
    PolicyGradientSettings:
      rollout_steps: ''
      entropy_coef: ''
      samples_per_update: (self, num_envs)
      bases: [rlrun.settings.algorithm.AlgorithmSettings]
    ReinforceSettings:
      episodes_per_update: ''
      longest_episode: ''
      normalize_returns: ''
      log_std_init: ''
      supports: ''
      bases: [rlrun.settings.on_policy.PolicyGradientSettings]
    ActorCriticSettings:
      gae_lambda: ''
      normalize_advantages: ''
      log_std_init: ''
      bases: [rlrun.settings.on_policy.PolicyGradientSettings]
    SharingSettings:
      shared: ''
      value_coef: ''
      roles_in_use: (self)
      require_separate_critic: (self, critic_epochs, actor_epochs)
      bases: [rlrun.settings.algorithm.AlgorithmSettings]
    PPOSettings:
      batch_size: ''
      epochs: ''
      critic_epochs: ''
      clip: ''
      value_clip: ''
      target_kl: ''
      supports: ''
      bases: [rlrun.settings.on_policy.ActorCriticSettings, rlrun.settings.on_policy.SharingSettings]
    A2CSettings:
      critic_epochs: ''
      sequence_steps: ''
      supports: ''
      bases: [rlrun.settings.on_policy.ActorCriticSettings, rlrun.settings.on_policy.SharingSettings]
    SILSettings:
      batch_size: ''
      imitation_updates: ''
      imitation_coef: ''
      imitation_value_coef: ''
      imitation_clip: ''
      supports: ''
      bases: [rlrun.settings.on_policy.A2CSettings]
    TRPOSettings:
      max_kl: ''
      cg_steps: ''
      damping: ''
      fisher_stride: ''
      line_search_steps: ''
      line_search_shrink: ''
      acceptance_ratio: ''
      batch_size: ''
      critic_epochs: ''
      supports: ''
      bases: [rlrun.settings.on_policy.ActorCriticSettings]
    ACKTRSettings:
      max_kl: ''
      critic_max_kl: ''
      damping: ''
      statistics_decay: ''
      invert_every: ''
      supports: ''
      bases: [rlrun.settings.on_policy.ActorCriticSettings, rlrun.settings.on_policy.SharingSettings]
    ACERSettings:
      replay_ratio: ''
      poisson: ''
      learning_starts: ''
      rho_cap: ''
      retrace_cap: ''
      trust_region: ''
      average_decay: ''
      supports: ''
      bases: [rlrun.settings.on_policy.PolicyGradientSettings, rlrun.settings.on_policy.SharingSettings]
  rlrun.settings.optimizer:
    OptimizerSettings:
      lr: ''
      max_grad_norm: ''
      weight_decay: ''
      actor: ''
      critic: ''
      temperature: ''
      roles: ''
      bases: [rlrun.settings.base.Part]
    AdamSettings:
      beta1: ''
      beta2: ''
      eps: ''
      bases: [rlrun.settings.optimizer.OptimizerSettings]
    RMSpropSettings:
      alpha: ''
      eps: ''
      momentum: ''
      centered: ''
      tensorflow_style: ''
      bases: [rlrun.settings.optimizer.OptimizerSettings]
    SGDSettings:
      momentum: ''
      bases: [rlrun.settings.optimizer.OptimizerSettings]
  rlrun.settings.replay:
    ReplaySettings:
      bases: [rlrun.settings.base.Part]
    UniformSettings:
      capacity: ''
      prefill: ''
      bases: [rlrun.settings.replay.ReplaySettings]
    PrioritizedSettings:
      alpha: ''
      floor: ''
      beta: ''
      bases: [rlrun.settings.replay.UniformSettings]
  rlrun.settings.run:
    NETWORK_SOURCES: ''
    OTHER_RUNS: ''
    StopSettings:
      steps: ''
      episodes: ''
      minutes: ''
      reward: ''
      bases: [rlrun.settings.base.Settings]
    EvalSettings:
      every: ''
      episodes: ''
      max_steps: ''
      greedy: ''
      both: ''
      num_envs: ''
      cap: (self, time_limit)
      bases: [rlrun.settings.base.Settings]
    CheckpointSettings:
      every: ''
      minutes: ''
      keep: ''
      bases: [rlrun.settings.base.Settings]
    LogSettings:
      every: ''
      video: ''
      model: ''
      bases: [rlrun.settings.base.Settings]
    TrackingSettings:
      uri: ''
      experiment: ''
      run_name: ''
      tags: ''
      bases: [rlrun.settings.base.Settings]
    RunSettings:
      seed: ''
      steps: ''
      preset: ''
      experiment: ''
      run_dir: ''
      resume: ''
      init_from: ''
      jobs: ''
      device: ''
      threads: ''
      fast: ''
      callbacks: ''
      stop: ''
      eval: ''
      checkpoint: ''
      log: ''
      tracking: ''
      algo: ''
      env: ''
      model: ''
      optimizer: ''
      replay: ''
      bases: [rlrun.settings.base.Settings]
  rlrun.settings.schedules:
    SHAPES: ''
    Schedule: {shape: '', numbers: '', parse: (written), __call__: '(self, progress)', peak: '', written: (self), (): '(shape,
        numbers)'}
  rlrun.settings.vae:
    VAESettings:
      collect_with: ''
      predict: ''
      latent_size: ''
      batch_norm: ''
      loss: ''
      beta: ''
      capacity: ''
      pixel_std: ''
      batch_size: ''
      held_out_frames: ''
      supports: ''
      bases: [rlrun.settings.algorithm.CadenceSettings]
  rlrun.spaces:
    ACTION_MASK: ''
    IMAGE: ''
    VECTOR: ''
    ActionSpec:
      bases: [rlrun.spaces.actions.ActionSpec]
    FrameStack:
      bases: [rlrun.spaces.stacking.FrameStack]
    Leaf:
      bases: [rlrun.spaces.leaves.Leaf]
    Observation: ''
    ObservationSpec:
      bases: [rlrun.spaces.observations.ObservationSpec]
    Observer:
      bases: [rlrun.spaces.observations.Observer]
  rlrun.spaces.actions:
    ActionSpec: {kind: '', random: '(self, count, allowed, rng)', decode: '(self, action)', decode_batch: '(self, actions)',
      to_json: (self), from_json: (saved), (): (space)}
  rlrun.spaces.leaves:
    Observation: ''
    Path: ''
    VECTOR: ''
    IMAGE: ''
    ACTION_MASK: ''
    Leaf: {path: '', entry: '', kind: '', shape: '', dtype: '', choices: '', starts: '', channels: '', scale: '', encoded_shape: '',
      encoded_dtype: '', encode: '(self, raw)', (): '(path, entry, kind, shape, dtype, choices=..., starts=..., channels=...,
        scale=...)'}
    find_leaves: (space, hidden, channels)
    is_text: (space)
    walk: (space, path=..., hidden=...)
  rlrun.spaces.observations:
    ObservationSpec: {encode: '(self, raw)', encode_into: '(self, raw, frame)', with_latents: '(self, size)', zeros: '(self,
        *batch)', observer: (self), to_json: (self), from_json: (saved), (): '(space, *, frame_stack=..., hide=..., channels=...,
        stacked_by_env=...)'}
    Observer: {reset: (self), __call__: '(self, raw)', (): (spec)}
  rlrun.spaces.serialise: {space_to_json: '(space, *, exact_bounds)', space_from_json: (saved)}
  rlrun.spaces.stacking:
    Layout: {shapes: '', dtypes: '', frames: ''}
    FrameStack: {reset: (self), make_room: (self), push: '(self, frame)', copy: (self), (): '(spec, out=...)'}
  rlrun.sweeps: {}
  rlrun.sweeps.cluster:
    DEFAULT_REQUEUES: ''
    Task: {__call__: (self), checkpoint: (self), (): '(job, cores)'}
    Queue: {add: '(self, slurm_id)', (): ()}
    Submission: {has_ended: (self), stop: (self), kill: (self), (): '(job, submitted, queue)'}
    Cluster: {describe: (self), start: '(self, jobs)', (): '(sweep, capacity)'}
  rlrun.sweeps.conclusion: {conclude: '(sweep, jobs, swept)', save_artifact: '(sweep, name, content)'}
  rlrun.sweeps.display:
    say: (text)
    Display: {count: '(self, done, total, noun)', refresh: '(self, started)', (): ()}
    describe_ending: (job)
  rlrun.sweeps.experiment_file: {needs_own_options: (settings), experiment_file: '(settings, comment, own=...)'}
  rlrun.sweeps.grid:
    MAX_JOBS: ''
    SHARED_KEYS: ''
    Point: {swept: '', composition: '', label: '', (): '(swept, composition)'}
    key_of: (text)
    options_of: (override, library)
    expand: (composer, overrides)
    in_job: (label, refusal)
  rlrun.sweeps.hydra_node:
    LauncherChoice: {name: '', settings: '', (): '(name, settings)'}
    require_plugins: (library, overrides)
    launcher_of: (hydra)
    launcher_option: (choice)
    sweep_dir_of: (hydra)
    sweeper_params: (hydra)
  rlrun.sweeps.job:
    folder_name: (*words)
    job_config: (config, run_name)
    Job: {sweep: '', name: '', label: '', config: '', folder: '', file: '(self, suffix)', plan: (self), budget: '', summary: (self),
      is_done: (self), last_step: (self), prepare: (self), record_failure: '(self, cause)', (): '(sweep, name, label, config)'}
  rlrun.sweeps.launchers:
    Started: {job: '', has_ended: (self), stop: (self), kill: (self)}
    Launcher: {capacity: '', describe: (self), start: '(self, jobs)'}
    ThisMachine: {describe: (self), start: '(self, jobs)', (): (capacity)}
    choose_launcher: (sweep, job_count, threads)
  rlrun.sweeps.multirun: {start_multirun: '(points, cwd)', resume_multirun: '(sweep, work, overrides)'}
  rlrun.sweeps.overview: {what_differs: (points), results: (jobs), failures: (jobs)}
  rlrun.sweeps.preflight: {check_plans: (jobs), check_jobs: (jobs)}
  rlrun.sweeps.resume: {resume_sweep: '(path, overrides, cwd)'}
  rlrun.sweeps.runner:
    Runner: {is_busy: '', has_room: '', run: '(self, jobs)', submit: '(self, jobs)', wait: (self), stop: (self), kill: (self),
      (): (launcher)}
    running: (sweep, launcher, work, swept)
  rlrun.sweeps.search: {start_search: '(overrides, own_keys, config_dirs, config_name, cwd)', resume_search: '(sweep, work,
      overrides)'}
  rlrun.sweeps.search_plan:
    Several: ''
    SearchSize:
      trials: ''
      seeds: ''
      rungs: ''
      finalists: ''
      final_seeds: ''
      bases: [rlrun.settings.base.Settings]
    SearchPlan:
      size: ''
      fixed: ''
      spanning: ''
      config_dirs: ''
      config_name: ''
      composer: ''
      space: ''
      base: ''
      trial_seeds: ''
      fresh_seeds: ''
      settings: (self, params)
      trial_jobs: (self, sweep, number, params, rung)
      final_jobs: (self, sweep, number, params)
      bases: [rlrun.settings.base.Settings]
  rlrun.sweeps.space: {Space: '', divide: '(composer, overrides, search)', parse_space: '(spanning, library)', every_point: '(space,
      at_most)', as_overrides: (params), check_space: '(composer, fixed, space)'}
  rlrun.sweeps.sweep:
    Kind: ''
    Sweep: {path: '', kind: '', name: '', experiment: '', address: '', cwd: '', chdir: '', launcher: '', parallel: '', new: '(kind,
        composition, name, cwd)', load: '(path, cwd)', save: '(self, work, swept)', require_vacant: (self), write_summary: '(self,
        status, **results)', folder: '', uri: '', jobs_track: '', (): '(path, kind, name, experiment, address, cwd, chdir,
        launcher, parallel)'}
  rlrun.sweeps.trials:
    STUDY_FILE: ''
    seed_scores: (jobs)
    Trials: {run: (self), best: '(self, count)', (): '(sweep, plan, runner)'}
  rlrun.sweeps.worker:
    PROCESSES: ''
    preload: ()
    JobProcess: {has_ended: (self), stop: (self), kill: (self), (): '(job, cores)'}
  rlrun.training: {}
  rlrun.training.actor:
    Actor: {__call__: '(self, obs, noise)', (): '(policy, spec, num_envs, mode, compile)'}
  rlrun.training.callbacks:
    Callback: {on_start: '(self, trainer)', on_iteration: '(self, trainer, metrics)', on_log: '(self, trainer, row)', on_evaluation: '(self,
        trainer, evaluation)', on_checkpoint: '(self, trainer)', on_end: '(self, trainer)', state_dict: (self), load_state_dict: '(self,
        state)'}
  rlrun.training.checkpoints:
    PolicyName: ''
    SavedJournal: {folder: '', chunks: '', (): '(folder, chunks)'}
    Checkpoints: {save: '(self, step, state)', save_policy: '(self, name, policy)', exist: (self), load: (self), load_policy: '(self,
        name)', peek: (self), (): '(folder, keep=...)'}
  rlrun.training.collector:
    Collector: {reset: (self), collect: '(self, length, random_steps=...)', state_dict: (self), load_state_dict: '(self, state)',
      (): '(envs, policy, seed, compile)'}
  rlrun.training.encoded_envs:
    EncodedEnvs:
      own_observation_spec: ''
      reset: (self, seeds)
      step: (self, action)
      state_dict: (self)
      load_state_dict: (self, state)
      close: (self)
      (): (envs, encode, encoded, device)
      bases: [rlrun.envs.base.Envs]
  rlrun.training.evaluator:
    EpisodeSet: ''
    Result: {score: '', metrics: (self), summary: (self), to_json: (self), describe: (self)}
    Judge: {evaluate: '(self, episode_set, mode, poll=...)', close: (self)}
    Evaluation: {returns: '', lengths: '', cut: '', cap: '', info: '', mean: '', std: '', score: '', metrics: (self), summary: (self),
      to_json: (self), describe: (self), (): '(returns, lengths, cut, cap, info)'}
    mean_info: (episodes)
    Evaluator: {evaluate: '(self, episode_set, mode, poll=...)', close: (self), (): '(make_envs, policy, seed, settings, compile)'}
  rlrun.training.global_rng: {seed_global_rng: (seed), global_rng_state: (), set_global_rng_state: (state), preserved_global_rng: (seed)}
  rlrun.training.held_out:
    HeldOutError: {assessment: '', frames: '', score: '', metrics: (self), summary: (self), to_json: (self), describe: (self),
      (): '(assessment, frames)'}
    HeldOutEvaluator: {evaluate: '(self, episode_set, mode, poll=...)', close: (self), (): '(make_env, predictor, player,
        seed, settings, frames)'}
  rlrun.training.scoring:
    Scoring: {snapshot: '(self, step)', compete: '(self, step)', reports: '(self, step)', row: '(self, result, episode_set)',
      state_dict: (self), load_state_dict: '(self, state)', (): '(settings, evaluator, policy, poll)'}
  rlrun.training.tally:
    RECENT_EPISODES: ''
    info_metric: (key)
    Tally: {recent_return: '', add: '(self, metrics)', add_episodes: '(self, episodes)', close_row: '(self, step)', state_dict: (self),
      load_state_dict: '(self, state)', (): ()}
  rlrun.training.trainer:
    Status: ''
    Trainer: {step: '', log: '(self, metrics)', request_stop: (self), interrupt: (self), train: (self), spaces: (self), state_dict: (self),
      load_state_dict: '(self, state)', (): '(settings, algorithm, collector, evaluator, checkpoints, callbacks=...)'}
  rlrun.training.tree_file:
    FORMAT_VERSION: ''
    DamagedFile:
      (): (path, cause)
      bases: [rlrun.errors.RunFailure]
    save_tree: (path, tree)
    load_tree: (path)
  rlrun.training.weights: {Weights: '', copy_weights: (module), weights_sha256: (weights), borrowed_weights: '(module, weights)'}
commands:
  train:
    takes: [-m, --multirun, -c job, --cfg job, -p ., --package ., --resolve, -cd ., --config-dir ., -cp ., --config-path .,
      -cn ., --config-name ., -sc, --shell-completion, --version]
    help: [--cfg, --config-dir, --config-name, --config-path, --multirun, --package, --version, -c, -cd, -cn, -cp, -m, -p,
      -sc, algo, env]
  resume:
    takes: []
    help: [steps]
  eval:
    takes: [--json, checkpoint=1, episodes=1, greedy=1, max_steps=1, env.num_envs=1]
    help: [--json, checkpoint, episodes, greedy, max_steps, seed]
  play:
    takes: [--force, video=1, checkpoint=1, episodes=1, greedy=1, max_steps=1]
    help: [--force, checkpoint, episodes, greedy, max_steps, seed, video]
  export:
    takes: [--force, out=1, checkpoint=1, tracking.uri=1]
    help: [--force, checkpoint, out]
  tune:
    takes: [-cd ., --config-dir ., -cp ., --config-path ., -cn ., --config-name .]
    help: [--config-dir, algo, env, final_seeds, finalists, rungs, search, seeds, trials]
  compare:
    takes: [--json, by=1, plot=1, metric=1, csv=1, tracking.uri=1]
    help: [--json, by, csv, metric, plot]
  check:
    takes: [-cd ., --config-dir ., --json]
    help: [--config-dir, --json, env, episodes, seconds]
  sync:
    takes: [tracking.uri=1]
    help: [tracking.uri]
  ui:
    takes: [port=1, tracking.uri=1]
    help: [port, tracking.uri]
  list:
    takes: [-cd ., --config-dir .]
    help: [--config-dir]
options:
  algo: [a2c, acer, acktr, ddpg, dqn, dqn_ensemble, ppo, qac, reinforce, sac, sarsa, sil, td3, trpo, vae, vpg]
  env: [acrobot, atari, bipedal_walker, breakout, cartpole, gym, halfcheetah, hopper, lunar_lander, mountain_car, ms_pacman,
    navigation, pendulum, pong, qbert]
  model: [auto, cnn, encoder, lnlstm, lstm, mlp, two_tower]
  replay: [none, prioritized, uniform]
  optimizer: [adam, adamw, rmsprop, sgd]
  experiment: [breakout_a2c, breakout_acer, breakout_acktr, breakout_dqn_prioritized, breakout_ppo_lnlstm, breakout_ppo_lstm,
    cartpole_memory, lander_ensemble, ms_pacman_sil, ms_pacman_vae, navigation_ppo, pendulum_ppo_kl, qbert_ppo, walker_ddpg,
    walker_trpo]
  preset: [a2c_acrobot, a2c_atari, a2c_cartpole, acer_acrobot, acer_atari, acer_cartpole, acktr_acrobot, acktr_atari, acktr_cartpole,
    acktr_pendulum, ddpg_mujoco, ddpg_pendulum, dqn_acrobot, dqn_atari, dqn_cartpole, dqn_ensemble_acrobot, dqn_ensemble_atari,
    dqn_ensemble_cartpole, dqn_lunar_lander, dqn_mountain_car, ppo_acrobot, ppo_atari, ppo_bipedal_walker, ppo_box2d, ppo_cartpole,
    ppo_halfcheetah, ppo_lunar_lander, ppo_mountain_car, ppo_mujoco, ppo_pendulum, qac_cartpole, reinforce_cartpole, sac_acrobot,
    sac_atari, sac_cartpole, sac_mujoco, sac_pendulum, sarsa_cartpole, sil_acrobot, sil_atari, sil_cartpole, td3_halfcheetah,
    td3_mujoco, td3_pendulum, trpo_acrobot, trpo_cartpole, trpo_mujoco, trpo_pendulum, vae_atari, vpg_cartpole]
config:
  preset=none: [seed=0, steps=1000000, preset=none, run_dir=null, resume=never, init_from=null, jobs=auto, device=auto, threads=auto,
    fast=true, 'callbacks=[]', stop.steps=null, stop.episodes=null, stop.minutes=null, stop.reward=null, eval.every=auto,
    eval.episodes=10, eval.max_steps=null, eval.greedy=auto, eval.both=false, eval.num_envs=1, checkpoint.every=0, checkpoint.minutes=5.0,
    checkpoint.keep=2, log.every=auto, log.video=false, log.model=false, tracking.uri=null, tracking.experiment=rlrun, tracking.run_name=null,
    'tracking.tags={}']
  algo=a2c: [algo.name=a2c, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=0.5, algo.rollout_steps=16, algo.entropy_coef=0.0,
    algo.gae_lambda=0.95, algo.normalize_advantages=false, algo.log_std_init=0.0, algo.critic_epochs=1, algo.sequence_steps=32]
  algo=acer: [algo.name=acer, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=0.5, algo.rollout_steps=20, algo.entropy_coef=0.01,
    algo.replay_ratio=4.0, algo.poisson=true, algo.learning_starts=1000, algo.rho_cap=10.0, algo.retrace_cap=1.0, algo.trust_region=1.0,
    algo.average_decay=0.99]
  algo=acktr: [algo.name=acktr, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=0.5, algo.rollout_steps=32, algo.entropy_coef=0.01,
    algo.gae_lambda=0.95, algo.normalize_advantages=false, algo.log_std_init=0.0, algo.max_kl=0.001, algo.critic_max_kl=0.02,
    algo.damping=0.1, algo.statistics_decay=0.99, algo.invert_every=10]
  algo=ddpg: [algo.name=ddpg, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=1, algo.gradient_steps=1, algo.batch_size=256,
    algo.n_step=1, algo.random_steps=1000, algo.target_every=null, algo.tau=0.005, algo.critics=1, algo.policy_delay=1, algo.target_noise=0.0,
    algo.target_noise_clip=0.5, algo.noise=gaussian, algo.noise_std=0.1, algo.ou_theta=0.15]
  algo=dqn: [algo.name=dqn, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=64, algo.gradient_steps=32, algo.batch_size=64,
    algo.n_step=8, algo.random_steps=0, algo.target_every=128, algo.tau=1.0, algo.dueling=false, algo.loss=squared, algo.td_rate=1.0,
    algo.selector=epsilon_greedy, 'algo.epsilon=linear:1:0.04:0.16', algo.temperature=1.0, algo.eval_selector=null, algo.eval_epsilon=0.01,
    algo.eval_temperature=1.0, algo.double=true]
  algo=dqn_ensemble: [algo.name=dqn_ensemble, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]',
    algo.default_model.activation=relu, algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=64, algo.gradient_steps=32,
    algo.batch_size=64, algo.n_step=3, algo.random_steps=0, algo.target_every=null, algo.tau=0.1, algo.dueling=true, algo.loss=squared,
    algo.td_rate=1.0, algo.selector=epsilon_greedy, 'algo.epsilon=linear:1:0.1:0.16', algo.temperature=1.0, algo.eval_selector=null,
    algo.eval_epsilon=0.01, algo.eval_temperature=1.0, algo.double=true, algo.members=5, algo.mask_probability=1.0]
  algo=ppo: [algo.name=ppo, algo._target_=null, algo.gamma=0.98, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=0.5, algo.rollout_steps=32, algo.entropy_coef=0.0,
    algo.gae_lambda=0.8, algo.normalize_advantages=true, algo.log_std_init=0.0, algo.batch_size=256, algo.epochs=20, algo.critic_epochs=null,
    'algo.clip=linear:0.2:0', algo.value_clip=null, algo.target_kl=null]
  algo=qac: [algo.name=qac, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=64, algo.gradient_steps=32, algo.batch_size=64,
    algo.n_step=1, algo.random_steps=1000, algo.target_every=null, algo.tau=0.1, algo.entropy_coef=0.2, algo.action_samples=4,
    algo.log_std_init=-0.5]
  algo=reinforce: [algo.name=reinforce, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.rollout_steps=32, algo.entropy_coef=0.0, algo.episodes_per_update=4, algo.longest_episode=100000,
    algo.normalize_returns=true, algo.log_std_init=0.0]
  algo=sac: [algo.name=sac, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=64, algo.gradient_steps=32, algo.batch_size=64,
    algo.n_step=1, algo.random_steps=1000, algo.target_every=null, algo.tau=0.1, algo.critics=2, algo.temperature=0.2, algo.tune_temperature=true,
    algo.target_entropy=null, algo.target_entropy_share=0.5]
  algo=sarsa: [algo.name=sarsa, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=64, algo.gradient_steps=32, algo.batch_size=64,
    algo.n_step=3, algo.random_steps=0, algo.target_every=128, algo.tau=1.0, algo.dueling=false, algo.loss=squared, algo.td_rate=1.0,
    algo.selector=epsilon_greedy, 'algo.epsilon=linear:1:0.04:0.16', algo.temperature=1.0, algo.eval_selector=null, algo.eval_epsilon=0.01,
    algo.eval_temperature=1.0]
  algo=sil: [algo.name=sil, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=0.5, algo.rollout_steps=16, algo.entropy_coef=0.0,
    algo.gae_lambda=0.95, algo.normalize_advantages=false, algo.log_std_init=0.0, algo.critic_epochs=1, algo.sequence_steps=5,
    algo.batch_size=128, algo.imitation_updates=2, algo.imitation_coef=1.0, algo.imitation_value_coef=0.01, algo.imitation_clip=null]
  algo=td3: [algo.name=td3, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[256,256]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=1, algo.gradient_steps=1, algo.batch_size=256,
    algo.n_step=1, algo.random_steps=1000, algo.target_every=null, algo.tau=0.005, algo.critics=2, algo.policy_delay=2, algo.target_noise=0.2,
    algo.target_noise_clip=0.5, algo.noise=gaussian, algo.noise_std=0.1, algo.ou_theta=0.15]
  algo=trpo: [algo.name=trpo, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.rollout_steps=256, algo.entropy_coef=0.0, algo.gae_lambda=0.98, algo.normalize_advantages=true,
    algo.log_std_init=0.0, algo.max_kl=0.01, algo.cg_steps=10, algo.damping=0.1, algo.fisher_stride=1, algo.line_search_steps=10,
    algo.line_search_shrink=0.8, algo.acceptance_ratio=0.1, algo.batch_size=256, algo.critic_epochs=10]
  algo=vae: [algo.name=vae, algo._target_=null, algo.gamma=0.0, 'algo.default_model.hidden=[512]', algo.default_model.activation=relu,
    algo.default_model.init=uniform, algo.learning_starts=1000, algo.train_every=32, algo.gradient_steps=1, algo.collect_with=null,
    algo.predict=frame, algo.latent_size=32, algo.batch_norm=true, algo.loss=beta, algo.beta=1.0, 'algo.capacity=linear:0:50:0.5',
    algo.pixel_std=0.05, algo.batch_size=64, algo.held_out_frames=1024]
  algo=vpg: [algo.name=vpg, algo._target_=null, algo.gamma=0.99, 'algo.default_model.hidden=[64,64]', algo.default_model.activation=tanh,
    algo.default_model.init=orthogonal, algo.shared=false, algo.value_coef=1.0, algo.rollout_steps=128, algo.entropy_coef=0.0,
    algo.gae_lambda=0.97, algo.normalize_advantages=true, algo.log_std_init=0.0, algo.critic_epochs=20, algo.sequence_steps=32]
  env=acrobot: [env.name=acrobot, env.family=classic, env.id=Acrobot-v1, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=16,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=true, env.normalize_reward=true,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=atari env.game=pong: [env.name=atari, env.family=atari, env.id=null, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=4, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=true, env.life_loss=true, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false,
    env.game=pong, env.sticky_actions=0.0, env.frame_skip=4, env.noop_max=30, env.fire_reset=true]
  env=bipedal_walker: [env.name=bipedal_walker, env.family=box2d, env.id=BipedalWalker-v3, 'env.kwargs={}', 'env.wrappers=[]',
    env.num_envs=32, env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=true,
    env.normalize_reward=true, env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto,
    env.pixels=false, env.grayscale=false]
  env=breakout: [env.name=breakout, env.family=atari, env.id=null, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8, env.workers=0,
    env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=4, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=true, env.life_loss=true, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false,
    env.game=breakout, env.sticky_actions=0.0, env.frame_skip=4, env.noop_max=30, env.fire_reset=true]
  env=cartpole: [env.name=cartpole, env.family=classic, env.id=CartPole-v1, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=gym env.id=CartPole-v1: [env.name=cartpole, env.family=classic, env.id=CartPole-v1, 'env.kwargs={}', 'env.wrappers=[]',
    env.num_envs=8, env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=false,
    env.normalize_reward=false, env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto,
    env.pixels=false, env.grayscale=false]
  env=halfcheetah: [env.name=halfcheetah, env.family=mujoco, env.id=HalfCheetah-v5, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=true, env.normalize_reward=true,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=hopper: [env.name=hopper, env.family=mujoco, env.id=Hopper-v5, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8, env.workers=0,
    env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=true, env.normalize_reward=true,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=lunar_lander: [env.name=lunar_lander, env.family=box2d, env.id=LunarLander-v3, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=16,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=mountain_car: [env.name=mountain_car, env.family=classic, env.id=MountainCar-v0, 'env.kwargs={}', 'env.wrappers=[]',
    env.num_envs=16, env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=true,
    env.normalize_reward=true, env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto,
    env.pixels=false, env.grayscale=false]
  env=ms_pacman: [env.name=ms_pacman, env.family=atari, env.id=null, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8, env.workers=0,
    env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=4, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=true, env.life_loss=true, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false,
    env.game=ms_pacman, env.sticky_actions=0.0, env.frame_skip=4, env.noop_max=30, env.fire_reset=true]
  env=navigation: [env.name=navigation, env.family=null, 'env.id=rlrun.envs.navigation:Navigation-v0', 'env.kwargs={}', 'env.wrappers=[]',
    env.num_envs=1, env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=false,
    env.normalize_reward=false, env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[crashed]', env.channels=auto,
    env.pixels=false, env.grayscale=false]
  env=pendulum: [env.name=pendulum, env.family=classic, env.id=Pendulum-v1, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=4,
    env.workers=0, env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=1, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=false, env.life_loss=false, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false]
  env=pong: [env.name=pong, env.family=atari, env.id=null, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8, env.workers=0,
    env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=4, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=true, env.life_loss=true, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false,
    env.game=pong, env.sticky_actions=0.0, env.frame_skip=4, env.noop_max=30, env.fire_reset=true]
  env=qbert: [env.name=qbert, env.family=atari, env.id=null, 'env.kwargs={}', 'env.wrappers=[]', env.num_envs=8, env.workers=0,
    env.worker_timeout=300.0, env.max_episode_steps=null, env.frame_stack=4, env.normalize_obs=false, env.normalize_reward=false,
    env.clip_reward=true, env.life_loss=true, 'env.hide=[]', 'env.info_keys=[]', env.channels=auto, env.pixels=false, env.grayscale=false,
    env.game=qbert, env.sticky_actions=0.0, env.frame_skip=4, env.noop_max=30, env.fire_reset=true]
  model=auto: [model.name=auto, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto, model.layer_norm=false,
    'model.actor={}', 'model.critic={}', model.convs=auto, 'model.vector_hidden=[64]']
  model=cnn: [model.name=cnn, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto, model.layer_norm=false,
    'model.actor={}', 'model.critic={}', model.convs=auto]
  model=encoder model.source=run: [model.name=encoder, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto,
    model.layer_norm=false, 'model.actor={}', 'model.critic={}', model.source=run, model.checkpoint=best, model.frozen=true,
    model.normalize=false, model.architecture=auto]
  model=lnlstm: [model.name=lnlstm, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto, model.layer_norm=false,
    'model.actor={}', 'model.critic={}', model.convs=auto, 'model.vector_hidden=[64]', model.memory=128, 'model.readout=[]']
  model=lstm: [model.name=lstm, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto, model.layer_norm=false,
    'model.actor={}', 'model.critic={}', model.convs=auto, 'model.vector_hidden=[64]', model.memory=128, 'model.readout=[]']
  model=mlp: [model.name=mlp, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto, model.layer_norm=false,
    'model.actor={}', 'model.critic={}']
  model=two_tower: [model.name=two_tower, model._target_=null, model.hidden=auto, model.activation=auto, model.init=auto,
    model.layer_norm=false, 'model.actor={}', 'model.critic={}', model.convs=auto, 'model.vector_hidden=[64]']
  replay=none: [replay.name=none]
  replay=prioritized algo=dqn: [replay.name=prioritized, replay.capacity=1000000, replay.prefill=null, replay.alpha=0.6, replay.floor=1e-06,
    'replay.beta=linear:0.4:1']
  replay=uniform algo=dqn: [replay.name=uniform, replay.capacity=1000000, replay.prefill=null]
  optimizer=adam: [optimizer.name=adam, 'optimizer.lr=linear:0.001:0', optimizer.max_grad_norm=0.5, optimizer.weight_decay=0.0,
    'optimizer.actor={}', 'optimizer.critic={}', 'optimizer.temperature={}', optimizer.beta1=0.9, optimizer.beta2=0.999, optimizer.eps=1e-05]
  optimizer=adamw: [optimizer.name=adamw, optimizer.lr=0.0003, optimizer.max_grad_norm=0.5, optimizer.weight_decay=0.01, 'optimizer.actor={}',
    'optimizer.critic={}', 'optimizer.temperature={}', optimizer.beta1=0.9, optimizer.beta2=0.999, optimizer.eps=1e-08]
  optimizer=rmsprop: [optimizer.name=rmsprop, optimizer.lr=0.0007, optimizer.max_grad_norm=0.5, optimizer.weight_decay=0.0,
    'optimizer.actor={}', 'optimizer.critic={}', 'optimizer.temperature={}', optimizer.alpha=0.99, optimizer.eps=1e-05, optimizer.momentum=0.0,
    optimizer.centered=false, optimizer.tensorflow_style=false]
  optimizer=sgd: [optimizer.name=sgd, optimizer.lr=0.01, optimizer.max_grad_norm=0.5, optimizer.weight_decay=0.0, 'optimizer.actor={}',
    'optimizer.critic={}', 'optimizer.temperature={}', optimizer.momentum=0.0]
results:
  summary.json: [best_eval_episodes_cut, best_eval_return, best_eval_return_std, best_eval_returns, best_step, checkpoint_seconds,
    episodes, eval_episodes_cut, eval_return, eval_return_std, eval_returns, mlflow_run_id, resumes, status, steps, steps_per_second,
    train_return, training_seconds, typed_in, updates, versions, weights_sha256]
  'summary.json: resumes': [changes, exact, reasons, step]
  metrics.jsonl: [diagnostics/clip_fraction, diagnostics/entropy, diagnostics/explained_variance, diagnostics/gradient_norm,
    diagnostics/kl, eval/length, eval/return, eval/return_std, loss/entropy, loss/policy, loss/value, perf/steps_per_second,
    schedule/clip, schedule/entropy_coef, schedule/lr, step, time, train/episodes, train/length, train/return, train/return_last_100]
  eval --json: [cap, checkpoint, cut, info, lengths, mean, returns, std, step]
  check --json: [action_space, algorithms, endings, env, faults, lengths, network_input, notes, observation_space, ranges,
    resume_is_exact, returns, seeding_works, steps_per_second, time_limit, warnings]
  compare --json: [flags, groups, normalization, pairs, scale]
  'compare --json: groups': [ci, envs, iqm, label, n, runs, settings]
