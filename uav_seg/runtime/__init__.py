"""What the kernels and jobs run on: their cache, SIMD, threads and memory."""
