#include "tuner/measure/channel.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "tuner/measure/clock.h"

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

static bool wait_for_bytes(int socket, double deadline) {
    for (;;) {
        const double left = deadline - wn_now();
        struct pollfd wanted = {.fd = socket, .events = POLLIN};
        const int ready = poll(&wanted, 1, (int)ceil(fmin(fmax(left, 0), 60) * 1e3));
        if (ready > 0)
            return true;
        if (left <= 0 || (ready < 0 && errno != EINTR))
            return false;
    }
}

static bool receive_all(int socket, char *bytes, size_t size, double deadline) {
    while (size) {
        if (!wait_for_bytes(socket, deadline))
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

json_t *wn_channel_receive(int socket, double deadline) {
    uint32_t size = 0;
    if (!receive_all(socket, (char *)&size, sizeof size, deadline) || !size || size > MAX_MESSAGE_BYTES)
        return NULL;
    char *bytes = malloc(size);
    json_t *message = bytes && receive_all(socket, bytes, size, deadline) ? json_loadb(bytes, size, 0, NULL) : NULL;
    free(bytes);
    return message;
}
