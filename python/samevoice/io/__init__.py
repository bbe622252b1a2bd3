"""Files in and out: audio, data sets, trial and score lists, systems and voiceprints."""
