/* For a recording that the program starts itself, when no vendor's hook has been set. */
#ifndef OPG_SOURCES_ATTACH_H
#define OPG_SOURCES_ATTACH_H

/* Traces the GPU if its runtime is already loaded. It never loads or initialises one. */
void opg_sources_attach(void);

#endif
