/* The demo: workers on three hosts race to import archives, one is killed, and each import completes once. */
#include "daemon/base/memory.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <unistd.h>

enum { WORKERS = 3, VICTIM = 1, EXIT_BUSY = 1 };
#define KILL_AFTER (1100 * MSEC) /* longer than the lease, which the daemon keeps renewing */
#define RETRY_EVERY (100 * MSEC)
#define LIST_AFTER (600 * MSEC)

static const char *const archives[] = {"january.zip", "february.zip", "march.zip", "april.zip"};
static const char *const worker_names[WORKERS] = {"oslo", "lima", "pune"};
enum { ARCHIVES = COUNT_OF(archives) };

/* The job that lockctl runs. Only the lock keeps two of these from importing the same archive. */
static const char job[] = "ledger=$1 archive=$2\n"
                          "grep -q \"$archive\" \"$ledger\" && exit\n"
                          "echo \"token=$LOCKD_TOKEN\"\n"
                          "sleep 1.5\n"
                          "echo \"$archive\" >>\"$ledger\"\n";

struct worker {
    int index;
    struct host *host;
    struct child *run; /* its present `lockctl run`, if any */
    int archive;
    usec began; /* when its job began, or 0 */
    usec next_try;
    bool dead, found_busy[ARCHIVES];
};

static struct {
    const char *ledger;
    usec began;
    bool listed;
    int orphan; /* the archive whose holder was killed, or -1 */
    struct worker workers[WORKERS];
} demo = {.orphan = -1};

static const char *styled(int style, const char *words) {
    return isatty(STDOUT_FILENO) && !getenv("NO_COLOR") ? text("\033[%dm%s\033[0m", style, words) : words;
}

enum { BOLD = 1, DIM = 2, RED = 31, GREEN = 32, FIRST_WORKER_COLOUR = 34 };

static void narrate(const struct worker *worker, const char *event) {
    printf("  %s  %s  %s\n", styled(DIM, text("%.1f s", (double)(rig_now() - demo.began) / SEC)),
           styled(FIRST_WORKER_COLOUR + worker->index, worker->host->name), event);
}

static int completions(int archive) {
    return text_count(file_read(demo.ledger), archives[archive]);
}

static bool all_complete(void) {
    for (int archive = 0; archive < ARCHIVES; archive++)
        if (!completions(archive))
            return false;
    return true;
}

static void try_archive(struct worker *worker) {
    while (worker->archive < ARCHIVES && completions(worker->archive))
        worker->archive++;
    if (worker->archive == ARCHIVES) {
        worker->archive = 0;
        worker->next_try = rig_now() + RETRY_EVERY;
        return;
    }
    const char *archive = archives[worker->archive];
    worker->began = 0;
    worker->run = ctl_start(worker->host, "run", "-n", text("import:%s", archive), "--", "sh", "-c", job,
                            "job", demo.ledger, archive);
}

static void follow_run(struct worker *worker) {
    const char *archive = archives[worker->archive];
    bool running = child_running(worker->run);
    char *token = text("%s", child_out(worker->run));
    if (!worker->began && strchr(token, '\n')) {
        worker->began = rig_now();
        narrate(worker, text("%s %s %s", worker->archive == demo.orphan ? "takes over" : "starts on", archive,
                             styled(DIM, strtok(token, "\n"))));
    }
    if (running)
        return;
    struct outcome outcome = child_finish(worker->run);
    if (outcome.status > EXIT_BUSY)
        rig_fail("lockctl run ended with status %d: %s", outcome.status, outcome.err);
    if (worker->began)
        narrate(worker, styled(GREEN, text("completes %s", archive)));
    else if (outcome.status == EXIT_BUSY && !worker->found_busy[worker->archive])
        narrate(worker, styled(DIM, text("finds %s taken, and moves on", archive)));
    worker->found_busy[worker->archive] = true;
    worker->archive = worker->began ? 0 : worker->archive + 1;
    worker->run = NULL;
}

static void show_holders(const struct worker *asker) {
    printf("\n  %s\n", styled(BOLD, text("%s$ lockctl list", asker->host->name)));
    char *listing = text("%s", ctl_run(asker->host, "list").out);
    for (char *line = strtok(listing, "\n"); line; line = strtok(NULL, "\n"))
        printf("  %s\n", line);
    puts("");
}

static void kill_worker(struct worker *worker) {
    child_signal(worker->run, SIGKILL);
    worker->dead = true;
    worker->run = NULL;
    demo.orphan = worker->archive;
    narrate(worker, styled(RED, text("is killed (kill -9) in the middle of %s", archives[worker->archive])));
}

static void play(void) {
    struct worker *victim = &demo.workers[VICTIM];
    demo.began = rig_now();
    for (bool working = true; working || !all_complete(); rig_sleep(10 * MSEC)) {
        if (rig_now() > demo.began + PATIENCE)
            rig_fail("the imports do not finish");
        working = false;
        for (struct worker *worker = demo.workers; worker < demo.workers + WORKERS; worker++) {
            if (worker->run)
                follow_run(worker);
            else if (!worker->dead && rig_now() >= worker->next_try)
                try_archive(worker);
            working |= worker->run != NULL;
        }
        if (victim->run && victim->began && rig_now() > victim->began + KILL_AFTER) {
            kill_worker(victim);
        } else if (!demo.listed && victim->run && victim->began && rig_now() > victim->began + LIST_AFTER) {
            show_holders(&demo.workers[0]);
            demo.listed = true;
        }
    }
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%s\nEach import runs as `lockctl run -n import:ARCHIVE -- job`. It takes 1.5 s, and the lease is "
           "only 1 s.\n\nStarting a private Redis and three daemons...\n\n",
           styled(BOLD, "Three hosts race to import four archives, and none may be imported twice."));
    struct redis *redis = redis_start();
    demo.ledger = scratch_path("ledger");
    file_write(demo.ledger, "");
    for (int i = 0; i < WORKERS; i++)
        demo.workers[i] = (struct worker){
            .index = i, .host = host_launch(redis->url, "--host-name", worker_names[i], "--lease", "1s")};
    for (int i = 0; i < WORKERS; i++)
        host_await_ready(demo.workers[i].host);
    play();

    for (int archive = 0; archive < ARCHIVES; archive++)
        if (completions(archive) != 1)
            rig_fail("%s was imported %d times", archives[archive], completions(archive));
    printf("\n%s\n", styled(BOLD, "Each of the four archives was completed exactly once."));
    return EXIT_SUCCESS;
}
