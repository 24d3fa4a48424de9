/* The load for comparing brokers: pairs of a sender and a receiver, on Qpid Proton.
 *
 * usage: client PORT USER PASSWORD ADDRESS send|receive|both PAIRS MESSAGES BYTES IN_FLIGHT SESSIONS [SOURCE...]
 *
 * MESSAGES and IN_FLIGHT are for each pair. With SESSIONS 1, each pair has a Service Bus session.
 * With SOURCEs there is one sender, and a receiver on each SOURCE that gets every message.
 * It prints the seconds from the last link opening to the last message being settled. If it stalls,
 * SIGALRM ends it.
 */
#include <malloc.h>
#include <proton/condition.h>
#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/message.h>
#include <proton/proactor.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <proton/transport.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RANDOM_BYTES = 4 << 20, START_SECONDS = 180, STALL_SECONDS = 10 };

typedef struct {
    pn_connection_t *connection;
    pn_link_t *link;
    const char *address;
    int pair, sends;
    long sent, accepted;
} peer;

static const char *user, *password;
static long messages, bytes, in_flight, outstanding;
static int sessions, peer_count, opened, closed;
static peer *peers;
static char *noise, *buffer;
static pn_message_t *message;
static double started;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void fail_on(pn_condition_t *condition) {
    if (pn_condition_is_set(condition)) {
        fprintf(stderr, "%s: %s\n", pn_condition_get_name(condition), pn_condition_get_description(condition));
        exit(1);
    }
}

static const char *session_id(const peer *self) {
    static char id[32];
    snprintf(id, sizeof id, "session-%d", self->pair);
    return id;
}

static void open_link(peer *self) {
    pn_connection_open(self->connection);
    pn_session_t *session = pn_session(self->connection);
    pn_session_open(session);
    pn_link_t *link = self->link = self->sends ? pn_sender(session, "out") : pn_receiver(session, "in");
    pn_terminus_set_address(self->sends ? pn_link_target(link) : pn_link_source(link), self->address);
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    if (sessions && !self->sends) {
        const char *key = "com.microsoft:session-filter", *id = session_id(self);
        pn_data_t *filter = pn_terminus_filter(pn_link_source(link));
        pn_data_put_map(filter);
        pn_data_enter(filter);
        pn_data_put_symbol(filter, pn_bytes(strlen(key), key));
        pn_data_put_string(filter, pn_bytes(strlen(id), id));
    }
    pn_link_open(link);
}

/* Proton encodes the head once. Each message gets its own id and its own stretch of noise. */
static void send_more(peer *self) {
    static char head[256];
    static size_t head_bytes;
    static char *id;
    static int head_pair = -1;
    static unsigned long serial;
    if (head_pair != self->pair) {
        head_pair = self->pair;
        pn_message_set_subject(message, "benchmark");
        pn_message_set_group_id(message, session_id(self));
        head_bytes = sizeof head;
        pn_message_encode(message, head, &head_bytes);
        id = memchr(head, '#', head_bytes);
    }
    while (self->sent < messages && self->sent - self->accepted < in_flight && pn_link_credit(self->link) > 0) {
        char text[17];
        snprintf(text, sizeof text, "%06x%010lx", getpid() & 0xffffff, ++serial & 0xffffffffff);
        memcpy(id, text, 16);
        char data[] = {0x00, 0x53, 0x75, (char)0xb0, bytes >> 24, bytes >> 16, bytes >> 8, bytes};
        pn_delivery(self->link, pn_dtag((char *)&serial, sizeof serial));
        pn_link_send(self->link, head, head_bytes);
        pn_link_send(self->link, data, sizeof data);
        pn_link_send(self->link, noise + serial * 1031 % RANDOM_BYTES, bytes);
        pn_link_advance(self->link);
        self->sent++;
    }
}

static void wake_all(void) {
    for (int index = 0; index < peer_count; index++) pn_connection_wake(peers[index].connection);
}

static void handle_delivery(peer *self, pn_delivery_t *delivery) {
    if (self->sends) {
        if (!pn_delivery_remote_state(delivery)) return;
        fail_on(pn_disposition_condition(pn_delivery_remote(delivery)));
        if (pn_delivery_remote_state(delivery) != PN_ACCEPTED) exit(1);
        self->accepted++;
        send_more(self);
    } else {
        if (!pn_delivery_readable(delivery) || pn_delivery_partial(delivery)) return;
        if (pn_link_recv(self->link, buffer, bytes + 1024) < bytes) exit(1);
        pn_delivery_update(delivery, PN_ACCEPTED);
    }
    pn_delivery_settle(delivery);
    int credit = pn_link_credit(self->link);
    if (!self->sends && credit <= in_flight / 2) pn_link_flow(self->link, in_flight - credit);
    if (outstanding % 1024 == 0) alarm(STALL_SECONDS);
    if (--outstanding == 0) {
        printf("%f\n", now() - started);
        wake_all();
    }
}

static void handle(pn_event_t *event) {
    pn_connection_t *connection = pn_event_connection(event);
    peer *self = connection ? pn_connection_get_context(connection) : NULL;
    switch (pn_event_type(event)) {
    case PN_CONNECTION_INIT:
        open_link(self);
        break;
    case PN_LINK_REMOTE_OPEN:
        if (++opened == peer_count) {
            started = now();
            wake_all();
        }
        break;
    case PN_CONNECTION_WAKE:
        if (outstanding == 0) pn_connection_close(connection);
        else if (self->sends) send_more(self);
        else pn_link_flow(self->link, in_flight);
        break;
    case PN_LINK_FLOW:
        if (self->sends && opened == peer_count) send_more(self);
        break;
    case PN_DELIVERY:
        handle_delivery(self, pn_event_delivery(event));
        break;
    case PN_LINK_REMOTE_CLOSE:
        fail_on(pn_link_remote_condition(pn_event_link(event)));
        break;
    case PN_CONNECTION_REMOTE_CLOSE:
        fail_on(pn_connection_remote_condition(connection));
        break;
    case PN_TRANSPORT_CLOSED:
        if (outstanding > 0) fail_on(pn_transport_condition(pn_event_transport(event)));
        closed++;
        break;
    default:
        break;
    }
}

int main(int argc, char **argv) {
    if (argc < 11) return 2;
    alarm(START_SECONDS);
    /* Or glibc hands each large message's memory back, and faulting it in again is most of the work. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    user = argv[2], password = argv[3];
    int both = !strcmp(argv[5], "both"), pairs = atoi(argv[6]);
    messages = atol(argv[7]), bytes = atol(argv[8]), in_flight = atol(argv[9]), sessions = atoi(argv[10]);
    int sources = argc - 11;
    peer_count = sources ? 1 + sources : both ? 2 * pairs : pairs;
    outstanding = messages * peer_count;
    peers = calloc(peer_count, sizeof *peers);
    buffer = malloc(bytes + 1024);
    noise = malloc(RANDOM_BYTES + bytes);
    for (long index = 0; index < RANDOM_BYTES + bytes; index++) noise[index] = random();
    message = pn_message();
    pn_message_set_durable(message, true);
    pn_data_put_string(pn_message_id(message), pn_bytes(16, "################"));

    pn_proactor_t *proactor = pn_proactor();
    char host[PN_MAX_ADDR];
    pn_proactor_addr(host, sizeof host, "127.0.0.1", argv[1]);
    for (int index = 0; index < peer_count; index++) {
        peer *self = &peers[index];
        *self = (peer){.connection = pn_connection(), .pair = index % pairs};
        self->sends = both ? index < pairs : !strcmp(argv[5], "send");
        self->address = sources && !self->sends ? argv[10 + index] : argv[4];
        pn_connection_set_context(self->connection, self);
        pn_connection_set_container(self->connection, "benchmark");
        pn_connection_set_user(self->connection, user);
        pn_connection_set_password(self->connection, password);
        pn_transport_t *transport = pn_transport();
        pn_sasl_allowed_mechs(pn_sasl(transport), "PLAIN");
        pn_sasl_set_allow_insecure_mechs(pn_sasl(transport), true);
        pn_proactor_connect2(proactor, self->connection, transport, host);
    }
    while (closed < peer_count) {
        pn_event_batch_t *events = pn_proactor_wait(proactor);
        for (pn_event_t *event; (event = pn_event_batch_next(events));) handle(event);
        pn_proactor_done(proactor, events);
    }
    return outstanding != 0;
}
