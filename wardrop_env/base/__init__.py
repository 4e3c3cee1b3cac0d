"""What every layer uses: compilation, threads, random numbers and input checks."""
