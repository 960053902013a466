import os

# These tests spend their time compiling, which is four times as quick with no optimisation.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
)
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")  # For shard_map.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
