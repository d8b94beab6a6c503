/* Runs lockd's real scripts in a Lua interpreter. */
#include "tests/unit/sim/pretend_redis.h"

#include "daemon/base/memory.h"
#include "daemon/redis/redisson.h"
#include "daemon/redis/script.h"

#include <check.h>
#include <lauxlib.h>
#include <lualib.h>
#include <sys/param.h>

enum { GRAIN = 16, SMALL = 1024, SLAB = 1 << 16 };

/* Lua's many small blocks bypass the sanitizer's slow allocator. Each slab links to the one before. */
static void *free_blocks[SMALL / GRAIN + 1], *slabs;

static void **free_list(size_t size) {
    return &free_blocks[(size + GRAIN - 1) / GRAIN];
}

static void block_free(void *block, size_t size) {
    if (size > SMALL) {
        free(block);
    } else if (block) {
        *(void **)block = *free_list(size);
        *free_list(size) = block;
    }
}

static void *block_new(size_t size) {
    if (size > SMALL)
        return must(malloc(size));
    void **list = free_list(size);
    if (!*list) {
        char *slab = must(malloc(SLAB));
        *(void **)slab = slabs;
        slabs = slab;
        size_t step = roundup(size, GRAIN);
        for (size_t at = GRAIN; at + step <= SLAB; at += step)
            block_free(slab + at, size);
    }
    void *block = must(*list);
    *list = *(void **)block;
    return block;
}

static void *allocate(void *context, void *old, size_t old_size, size_t size) {
    (void)context;
    void *block = size ? block_new(size) : NULL;
    if (block && old)
        memcpy(block, old, MIN(old_size, size));
    block_free(old, old_size);
    return block;
}

static lua_State *lua;

static void succeed(int status) {
    if (status)
        ck_abort_msg("%s", lua_tostring(lua, -1));
}

static void script_load(const char *name, const char *source) {
    succeed(luaL_loadbuffer(lua, source, strlen(source), name));
    lua_setglobal(lua, name);
}

static void set_clock(usec clock) {
    if (!lua) {
        lua = must(lua_newstate(allocate, NULL));
        luaL_openlibs(lua);
        lua_gc(lua, LUA_GCSETPAUSE, 1000);
        succeed(luaL_dofile(lua, "tests/unit/sim/redis.lua"));
        script_load("sync", script_source(SCRIPT_SYNC));
        script_load("order", script_source(SCRIPT_BREAK));
        script_load("redisson", redisson_script);
    }
    lua_settop(lua, 0);
    lua_pushnumber(lua, (lua_Number)clock);
    lua_setglobal(lua, "clock");
}

void pretend_edit(const char *from, const char *to) {
    const char *source = script_source(SCRIPT_SYNC), *found = strstr(source, from);
    ck_assert_msg(found, "the script no longer has: %s", from);
    char *edited = memory_format("%.*s%s%s", (int)(found - source), source, to, found + strlen(from));
    set_clock(0);
    script_load("sync", edited);
    free(edited);
}

int pretend_act(const char *act, int64_t argument, usec clock) {
    set_clock(clock);
    lua_getglobal(lua, "acts");
    lua_getfield(lua, -1, act);
    lua_pushnumber(lua, (lua_Number)argument);
    succeed(lua_pcall(lua, 1, 1, 0));
    return (int)lua_tointeger(lua, -1);
}

static void set_words(const char *name, const struct command *command, int from, int to) {
    lua_createtable(lua, to - from, 0);
    for (int i = from; i < to; i++) {
        lua_pushlstring(lua, command->words[i],
                        command->sizes ? command->sizes[i] : strlen(command->words[i]));
        lua_rawseti(lua, -2, i - from + 1);
    }
    lua_setglobal(lua, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): replies are two levels deep */
static redisReply *pop_reply(void) {
    redisReply *reply = block_new(sizeof *reply);
    *reply = (redisReply){.type = REDIS_REPLY_NIL};
    if (lua_type(lua, -1) == LUA_TNUMBER) {
        reply->type = REDIS_REPLY_INTEGER;
        reply->integer = (long long)lua_tonumber(lua, -1);
    } else if (lua_type(lua, -1) == LUA_TSTRING) {
        size_t size;
        const char *text = lua_tolstring(lua, -1, &size);
        reply->type = REDIS_REPLY_STRING;
        reply->len = size;
        reply->str = memcpy(block_new(size + 1), text, size + 1);
    } else if (lua_istable(lua, -1)) {
        reply->type = REDIS_REPLY_ARRAY;
        reply->elements = lua_objlen(lua, -1);
        reply->element = block_new((reply->elements + 1) * sizeof(redisReply *));
        for (size_t i = 0; i < reply->elements; i++) {
            lua_rawgeti(lua, -1, (int)i + 1);
            reply->element[i] = pop_reply();
        }
    }
    lua_pop(lua, 1);
    return reply;
}

redisReply *pretend_run(const char *script, const struct command *arguments, int key_count, usec clock) {
    set_clock(clock);
    set_words("KEYS", arguments, 0, key_count);
    set_words("ARGV", arguments, key_count, arguments->count);
    lua_getglobal(lua, script);
    succeed(lua_pcall(lua, 0, 1, 0));
    return pop_reply();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void pretend_reply_free(redisReply *reply) {
    if (!reply)
        return;
    for (size_t i = 0; i < reply->elements; i++)
        pretend_reply_free(reply->element[i]);
    block_free(reply->element, (reply->elements + 1) * sizeof(redisReply *));
    block_free(reply->str, (size_t)reply->len + 1);
    block_free(reply, sizeof *reply);
}

char *pretend_next_message(void) {
    lua_getglobal(lua, "next_message");
    succeed(lua_pcall(lua, 0, 1, 0));
    char *message = lua_isstring(lua, -1) ? must(strdup(lua_tostring(lua, -1))) : NULL;
    lua_pop(lua, 1);
    return message;
}
