/* Ends every process below this one, whatever group or session it has moved to. */
#ifndef RC_SUPERVISION_DESCENDANTS_H
#define RC_SUPERVISION_DESCENDANTS_H

#include <stdbool.h>

/* From now on, orphans below this process become its children, and so stay in reach. */
void rc_descendants_adopt(void);

/* SIGTERM, a short grace, then SIGKILL, and reaps them. Returns false if some would not end. */
bool rc_descendants_end(void);

#endif
