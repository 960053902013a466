from speedgaps_env import ids
from tests.playthroughs import path_of, transcript

for env_id in ids.all_ids():
    path_of(env_id).write_text(transcript(env_id), encoding="utf-8", newline="\n")
