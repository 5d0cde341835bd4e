"""Probes of a consumer in any language, through a throwaway broker."""


def is_consumer_command(command: str) -> bool:
    return "{broker}" in command or "{topic}" in command
