"""Process-wide JAX settings, which only the command line may choose."""

import os

import platformdirs


def start_jax() -> None:
    """Keep compiled programs between runs. Call before the first JAX operation."""
    import jax

    if jax.config.jax_compilation_cache_dir is not None:
        return
    folder = platformdirs.user_cache_path("nsim_jax") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    # Whoever can write to this cache can run code as the user.
    if os.name == "posix" and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022):
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
