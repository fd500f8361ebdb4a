# The settings that apply when no config is named; `panocli config` prints them.
