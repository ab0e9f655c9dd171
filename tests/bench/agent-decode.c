/* Decodes a file of an agent's output in records of 64 KiB, and prints MiB per second of CPU time,
 * and the number of events. */
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define RECORD_LEN ((size_t)64 * 1024)

int main(int argc, char **argv)
{
    static char data[RECORD_LEN + 1];
    char meta[200];
    gw_decoder *decoder;
    FILE *file = argc == 3 ? fopen(argv[2], "r") : NULL;
    if (!file || gw_decoder_new(&decoder, NULL) != GW_OK) {
        fputs("usage: agent-decode AGENT FILE\n", stderr);
        return 2;
    }
    snprintf(meta, sizeof meta, "{\"agent_format\":1,\"session\":\"s\",\"agent\":\"%s\"}", argv[1]);
    gw_decoder_begin(decoder, "s.1", meta);

    gw_record record = {.type = GW_RECORD_STDOUT, .data = data};
    unsigned long events = 0;
    clock_t spent = 0;
    while ((record.len = fread(data, 1, RECORD_LEN, file))) {
        data[record.len] = '\0';
        record.offset = record.next;
        record.next += record.len;
        clock_t start = clock();
        gw_decoder_feed(decoder, &record);
        for (const gw_event *event; gw_decoder_next(decoder, &event, NULL) == GW_OK;)
            events++;
        spent += clock() - start;
    }
    printf("%.0f %lu\n", (double)record.next / (1 << 20) / ((double)spent / CLOCKS_PER_SEC),
           events);
    gw_decoder_free(decoder);
    fclose(file);
    return 0;
}
