"""`completion`: the script that has a shell complete our commands."""

from vf_tui.cli.arguments import new_parser, parse
from vf_tui.cli.status import FINISHED

_PURPOSE = """\
Print the script that has Tab complete commands, flags, paths, episodes and filters.
Add the line for your shell to its start-up file:

  bash  ~/.bashrc                    eval "$(vf-tui completion bash)"
  zsh   ~/.zshrc, after compinit     eval "$(vf-tui completion zsh)"
  fish  ~/.config/fish/config.fish   vf-tui completion fish | source"""


def main(arguments: list[str]) -> int:
    parser = new_parser("completion", _PURPOSE)
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    shell = parse(parser, arguments).shell
    from argcomplete.shell_integration import shellcode

    print(shellcode(["vf-tui"], use_defaults=False, shell=shell))
    return FINISHED
