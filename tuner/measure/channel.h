/* What the tuner and its worker say to each other: JSON objects on a socket, each after its length.
 *
 *   {do: "open", problem, streamed, database}  ->  {}
 *   {do: "check", choices: [one]}              ->  {outcome, detail, worst}
 *   {do: "time", choices: [in order]}          ->  {seconds: [one each]}
 *   {do: "count", choices: [one]}              ->  {counters: {name: value}}
 *
 * Any answer may be {error} instead. */
#ifndef WN_TUNER_MEASURE_CHANNEL_H
#define WN_TUNER_MEASURE_CHANNEL_H

#include <stdatomic.h>

#include "tuner/measure/json.h"

/* The descriptors that a worker starts with. */
enum { WN_WORKER_SOCKET = 3, WN_WORKER_PAGE = 4 };

/* Memory that both share. It outlives a crash, and writing it wakes nobody in the middle of a round. */
typedef struct wn_worker_page {
    atomic_int running; /* the index, in the request, of the choice in hand */
} wn_worker_page;

/* False if the other side is gone. */
bool wn_channel_send(int socket, const json_t *message);

/* NULL if the other side is gone, sends nonsense, or has not answered when wn_now reaches the deadline. */
json_t *wn_channel_receive(int socket, double deadline);

#endif
