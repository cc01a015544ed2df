"""`mean_states` is in `inference`."""

from iaeval_captum.models.inference import mean_states as mean_states
