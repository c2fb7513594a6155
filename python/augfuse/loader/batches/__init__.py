"""The last stages: a step's samples are augmented, collated and handed to a framework."""
