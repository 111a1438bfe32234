#include "tuner/measure/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_MESSAGE_BYTES (UINT32_C(1) << 24)

static bool send_all(int socket, const char *bytes, size_t size) {
    while (size) {
        const ssize_t sent = send(socket, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent <= 0)
            return false;
        bytes += sent;
        size -= (size_t)sent;
    }
    return true;
}

bool wn_channel_send(int socket, const json_t *message) {
    const uint32_t size = (uint32_t)json_dumpb(message, NULL, 0, JSON_COMPACT);
    char *bytes = malloc(sizeof size + size);
    if (!bytes)
        return false;
    memcpy(bytes, &size, sizeof size);
    json_dumpb(message, bytes + sizeof size, size, JSON_COMPACT);
    const bool sent = send_all(socket, bytes, sizeof size + size);
    free(bytes);
    return sent;
}

static bool receive_all(int socket, char *bytes, size_t size, wn_wait_function *wait, void *user) {
    while (size) {
        if (wait && !wait(user))
            return false;
        const ssize_t received = recv(socket, bytes, size, 0);
        if (received < 0 && errno == EINTR)
            continue;
        if (received <= 0)
            return false;
        bytes += received;
        size -= (size_t)received;
    }
    return true;
}

json_t *wn_channel_receive(int socket, wn_wait_function *wait, void *user) {
    uint32_t size = 0;
    if (!receive_all(socket, (char *)&size, sizeof size, wait, user) || !size || size > MAX_MESSAGE_BYTES)
        return NULL;
    char *bytes = malloc(size);
    json_t *message = bytes && receive_all(socket, bytes, size, wait, user) ? json_loadb(bytes, size, 0, NULL) : NULL;
    free(bytes);
    return message;
}

json_t *wn_json_bytes(const char *text) {
    json_t *bytes = text ? json_array() : json_null();
    for (; text && *text; text++) {
        if (json_array_append_new(bytes, json_integer((unsigned char)*text)) != 0) {
            json_decref(bytes);
            return NULL;
        }
    }
    return bytes;
}

const char *wn_bytes_of(const json_t *value, wn_pool *pool) {
    char *text = json_is_array(value) ? wn_pool_allocate(pool, json_array_size(value) + 1, 1) : NULL;
    for (size_t i = 0; text && i < json_array_size(value); i++)
        text[i] = (char)json_integer_value(json_array_get(value, i));
    return text;
}
