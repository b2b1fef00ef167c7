//! The overlay's own words.

super::phrases! { pub,
    FROM_AGENT = "From the agent on {}", "Del agente en {}";
    AUTOPILOT = "Autopilot", "Autopilot";
    CLOSE = "Close", "Cerrar";
    TURN_OFF = "Turn Autopilot off", "Desactivar Autopilot";
    IDLE = "Ready", "Listo";
    LISTENING = "Listening", "Escuchando";
    THINKING = "Thinking", "Pensando";
    ACTING = "Acting", "Actuando";
    DOCUMENT = "Document", "Documento";
    MAIL = "Mail", "Correo";
    TABLE = "Table", "Tabla";
    NO_ROWS = "No rows", "Sin filas";
    CARDS = "Cards", "Tarjetas";
    LINK = "Link", "Enlace";
    IMAGE = "Image", "Imagen";
    PAGE = "Page", "Página";
    OPEN = "Open in browser", "Abrir en el navegador";
    LOAD = "Load image", "Cargar imagen";
    LOAD_WARNING = "Loading it tells that site your address, and whatever the link holds.",
        "Al cargarla, ese sitio conocerá tu dirección y todo lo que contenga el enlace.";
    DRAWING = "Drawing…", "Dibujando…";
    NOT_SHOWN = "This cannot be shown", "No se puede mostrar";
    UNDRAWABLE = "It is damaged, too large, or too slow to draw.",
        "La imagen está dañada, es demasiado grande o tarda demasiado en dibujarse.";
    AGENTS_PAGE = "A page that the agent wrote", "Una página escrita por el agente";
    SANDBOXED = "It opens in a sandbox, but could send out what you type in it.",
        "Se abre aislada, pero podría enviar lo que escribas en ella.";
    WANTS_SCRIPTS = "It names scripts on {}. Loading them tells those sites your address.",
        "Usa scripts de {}. Al cargarlos, esos sitios conocerán tu dirección.";
    OPEN_WITH_SCRIPTS = "Open with those scripts", "Abrir con esos scripts";
    NO_SECRETS = "Written by the agent. Type no passwords here.",
        "Escrita por el agente. No escribas contraseñas aquí.";
    COPY = "Copy", "Copiar";
    COPIED = "Copied", "Copiado";
    CHECK_AGAIN = "Check again", "Volver a comprobar";
    READY = "Ready", "Listo";
    MISSING = "Missing", "Falta";
}
