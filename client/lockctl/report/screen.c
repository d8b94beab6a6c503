/* The terminal as a full-screen view. */
#include "client/lockctl/report/screen.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping. */
static const char enter[] = "\033[?1049h\033[?25l\033[?7l", leave[] = "\033[?7h\033[?25h\033[?1049l";

static struct termios before;
static volatile sig_atomic_t opened;

void screen_close(void) {
    if (opened && write(STDOUT_FILENO, leave, sizeof leave - 1) > 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    opened = false;
}

static void on_end(int number) {
    screen_close();
    raise(number);
}

static void on_resize(int number) {
    (void)number;
}

bool screen_open(void) {
    const char *kind = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !kind || strcmp(kind, "dumb") == 0 || tcgetattr(STDIN_FILENO, &before) != 0)
        return false;
    opened = true;
    atexit(screen_close);
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = on_end, .sa_flags = SA_RESETHAND}, NULL);
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = on_resize, .sa_flags = SA_RESTART}, NULL);

    struct termios keys = before;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    /* A frame leaves in one write, and so does not flicker. */
    static char frame[1 << 16];
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    fputs(enter, stdout);
    fflush(stdout);
    return true;
}

struct screen_size screen_size(void) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        return (struct screen_size){80, 24};
    return (struct screen_size){size.ws_col, size.ws_row};
}

void screen_clear(void) {
    fputs("\033[H\033[J", stdout);
}

bool screen_wait(usec duration) {
    fflush(stdout);
    struct pollfd keyboard = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&keyboard, 1, duration / MSEC < INT_MAX ? (int)(duration / MSEC) : INT_MAX) <= 0)
        return true;
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    return count > 0 && !memchr(keys, 'q', (size_t)count);
}
