"""AMD Instinct GPUs: the amdgpu driver, ROCm and AMD's device plugin."""
