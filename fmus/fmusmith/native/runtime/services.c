/* What every version of FMI asks for beside the translated rules: memory, texts, derivatives and saved states. */

/* Into slots that hold zeros. */
static void write_defaults(Memory *m, size_t first, size_t end) {
    size_t stretch, slot;
    for (stretch = 0; stretch < sizeof DEFAULTS / sizeof *DEFAULTS; stretch++)
        for (slot = DEFAULTS[stretch].first; slot < DEFAULTS[stretch].first + DEFAULTS[stretch].count; slot++)
            if (slot >= first && slot < end) memcpy(&m->values[slot], &DEFAULTS[stretch].bits, sizeof(double));
}

static void stepper_reset_private(Memory *m) {
    size_t slot;
    uint64_t bits;
    /* Pages that were only ever read stay unallocated. */
    for (slot = FIRST_PRIVATE; slot < FIRST_START; slot++)
        if (memcpy(&bits, &m->values[slot], sizeof bits), bits) m->values[slot] = 0.0;
    write_defaults(m, FIRST_PRIVATE, FIRST_START);
}

#if CHECKSUM_SLOT >= 0
/* CRC-32, as in zlib. */
static uint32_t name_checksum(const char *text) {
    uint32_t sum = 0xFFFFFFFFu;
    int bit;
    for (; *text; text++)
        for (sum ^= (unsigned char)*text, bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320u : 0);
    return ~sum;
}
#endif

static void set_defaults(Instance *self) {
    State *state = &self->state;
    write_defaults(&state->memory, 0, SLOTS);
#if CHECKSUM_SLOT >= 0
    state->memory.values[CHECKSUM_SLOT] = name_checksum(self->name);
#endif
    stepper_instantiate(&state->memory);
}

static Instance *new_instance(const char *name, int is_logging) {
    Instance *self = (Instance *)calloc(1, sizeof(Instance));
    if (!name) name = "";
    if (!self || !(self->name = (char *)malloc(strlen(name) + 1))) {
        free(self);
        return NULL;
    }
    memcpy(self->name, name, strlen(name) + 1);
    self->categories = is_logging ? LOG_ALL : 0;
    set_defaults(self);
    return self;
}

static void reset_instance(Instance *self) {
    memset(&self->state, 0, sizeof self->state);
    set_defaults(self);
}

static void free_instance(Instance *self) {
    if (!self) return;
#if HAS_ALGORITHM
    free_arena(self);
#endif
    free(self->name);
    free(self);
}

/* Gives 0 if a category is unknown, and has then said so. */
static int choose_logging(Instance *self, int on, size_t count, const char *const categories[]) {
    int chosen = count ? 0 : LOG_ALL;
    size_t i;
    for (i = 0; i < count; i++) {
        const char *category = categories[i] ? categories[i] : "";
        if (!strcmp(category, "logEvents")) chosen |= LOG_EVENTS;
        else if (!strcmp(category, "logStatusError")) chosen |= LOG_ERRORS;
        else if (!strcmp(category, "logAll")) chosen |= LOG_ALL;
        else {
            complain(self, "unknown log category \"%s\"; use logEvents, logStatusError or logAll", category);
            return 0;
        }
    }
    self->categories = on ? self->categories | chosen : self->categories & ~chosen;
    return 1;
}

static int set_text(Memory *m, unsigned slot, const char *text) {
    size_t i, length = text ? strlen(text) : TEXT_BYTES;
    if (!stepper_may_set_text(m, slot, (int64_t)length)) return 0;
    for (i = 0; i < TEXT_BYTES; i++) stepper_set_byte(m, slot + i, i < length ? (unsigned char)text[i] : 0);
    return 1;
}

static const char *get_text(Instance *self, unsigned slot) {
    char *text = self->texts[VARIABLES[VARIABLE_OF_SLOT[slot]].text_index];
    size_t i;
    for (i = 0; i < TEXT_BYTES; i++) text[i] = (char)(int)self->state.memory.values[slot + i];
    return text;
}

/* Only for a model without an Algorithm. */
static int differentiate(Instance *self, const unsigned unknowns[], size_t unknown_count, const unsigned knowns[],
                         size_t known_count, const double seeds[], double results[]) {
    Memory *m = &self->state.memory;
    size_t i;
    memset(self->seed, 0, sizeof self->seed);
    for (i = 0; i < known_count; i++) {
        if (!stepper_may_differentiate_by(m, knowns[i])) return 0;
        self->seed[knowns[i]] += seeds[i];
    }
    memcpy(self->pushed, self->seed, sizeof self->seed);
    if (!m->prepared) m->prepared = !stepper_prepare(m);
    if (m->phase == INITIALIZING) {
        memcpy(m->values + FIRST_MUTABLE, m->values + FIRST_START, MUTABLES * sizeof(double));
        push_start_tangent(m, self->seed, self->pushed);
        memcpy(self->seed, self->pushed, sizeof self->seed);
        m->initialized = stepper_initialize(m);
    }
    push_tangent(m, self->seed, self->pushed);
    for (i = 0; i < unknown_count; i++) {
        if (!stepper_exists(m, unknowns[i], REAL)) return 0;
        results[i] = self->pushed[unknowns[i]];
    }
    return 1;
}

/* A handle of a saved state points to the same bytes that serialising gives. */
typedef struct {
    char guid[(sizeof GUID + 7) / 8 * 8];
    State state;
    uint64_t checksum;
} Saved;

/* Each word goes through a bijection of the sum, so any change to one word changes the result. */
static uint64_t checksum_of(const Saved *saved) {
    uint64_t sum = 0xcbf29ce484222325u, word;
    size_t offset;
    for (offset = 0; offset < sizeof *saved - sizeof sum; offset += sizeof word) {
        memcpy(&word, (const char *)saved + offset, sizeof word);
        sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
        sum ^= sum >> 32;
    }
    return sum;
}

static int is_ours(const void *saved) { return saved && !strncmp((const char *)saved, GUID, sizeof GUID); }
