# bash completion for lockctl and lockd. Subcommands and options are read from --help.

# Offers the long options in the help text on stdin, or files for an option that takes a path.
# Fails if the word being completed is neither an option nor an option's value.
_lockd_complete_option() {
    local current=$1 previous=$2 help
    help=$(cat)
    if _lockd_takes_value "$previous" '(PATH|FILE|DIR)' <<<"$help"; then
        compopt -o default
    elif [[ $current == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(grep -oP '^ +(-\w, )?\K--[\w-]+' <<<"$help")" -- "$current")
    else
        _lockd_takes_value "$previous" <<<"$help"
    fi
}

# Whether the help text on stdin shows this option with a value, which matches $2 if that is given.
_lockd_takes_value() {
    [[ $1 =~ ^--?[[:alpha:]][[:alpha:]-]*$ ]] && grep -qE -- "^ +(-., )?$1(, --[a-z-]+)? ${2:-[A-Z]}"
}

_lockd() {
    _lockd_complete_option "$2" "$3" < <("$1" --help 2>/dev/null)
    return 0
}

_lockctl() {
    local help subcommand='' name='' i word
    help=$("$1" --help 2>/dev/null)
    for ((i = 1; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            ((i++)) # bash splits words at these, so the next piece belongs to the one before
        elif [[ $subcommand == run && $name && $word != -* ]]; then
            declare -F _command_offset >/dev/null && _command_offset "$i"
            return 0
        elif ((i == COMP_CWORD)); then
            break
        elif [[ $word == -* ]]; then
            [[ ${COMP_WORDS[i + 1]} != = ]] && _lockd_takes_value "$word" <<<"$help" && ((i++))
        elif [[ $subcommand ]]; then
            name=$word
        else
            subcommand=$word
            help=$("$1" "$subcommand" --help 2>/dev/null)
        fi
    done
    _lockd_complete_option "$2" "$3" <<<"$help" || [[ $subcommand ]] ||
        mapfile -t COMPREPLY < <(compgen -W "$(grep -oP '^  \K[a-z]+' <<<"$help")" -- "$2")
    return 0
}

complete -F _lockd lockd
complete -F _lockctl lockctl
