"""Float64 references, written from the documented meanings and sharing no code with augfuse."""
