//! The checklist.

super::phrases! { pub,
    TITLE = "Autopilot setup", "Configuración de Autopilot";
    READY = "Nothing is missing.", "No falta nada.";
    MISSING = "Something is missing. This check has changed nothing.",
        "Falta algo. Esta comprobación no ha cambiado nada.";
    RUN_HERE = "On this computer, run:", "En este equipo, ejecuta:";
    RUN_THERE = "On the Hermes host, run:", "En el servidor de Hermes, ejecuta:";

    CONSENT = "Permission", "Permiso";
    ENABLED = "Autopilot is enabled.", "Autopilot está habilitado.";
    DISABLED = "Autopilot is not enabled.", "Autopilot no está habilitado.";

    SERVICE = "Connection", "Conexión";
    SERVING = "This computer is serving the host.", "Este equipo atiende al servidor.";
    NOT_SERVING = "The agent can reach this computer only during a chat.",
        "El agente solo llega a este equipo durante un chat.";
    OFFLINE = "The relay cannot be reached.", "No se puede contactar con el relay.";

    PLUGIN = "Hermes plugin", "Complemento de Hermes";
    PLUGIN_HEARD = "It has called this computer.", "Ya se ha comunicado con este equipo.";
    PLUGIN_SILENT = "It has not called yet. Without it the model has no Autopilot tools.",
        "Aún no se ha comunicado. Sin él, el modelo no tiene las herramientas de Autopilot.";

    OVERLAY = "Overlay", "Superposición";
    OVERLAY_CONNECTED = "Connected.", "Conectada.";
    OVERLAY_ABSENT = "It starts when there is something to show.", "Se inicia cuando hay algo que mostrar.";
    OVERLAY_STARTING = "Starting.", "Iniciándose.";
    OVERLAY_MISSING = "The tray program is not installed.", "El programa de la bandeja no está instalado.";
    OVERLAY_MANUAL = "It is not started automatically here.", "Aquí no se inicia automáticamente.";
    OVERLAY_FAILED = "It did not start ({}); tray.log may say why.",
        "No se inició ({}); tray.log puede indicar el motivo.";

    ACCESS = "Apps and windows", "Aplicaciones y ventanas";
    ACCESS_ALLOWED = "Screen & Input is allowed.", "El acceso «Screen & Input» está permitido.";
    ACCESS_ASKS = "Screen & Input is set to ask you each time.",
        "El acceso «Screen & Input» te pregunta cada vez.";
    ACCESS_DISABLED = "Screen & Input is disabled, so the agent can only draw.",
        "El acceso «Screen & Input» está deshabilitado, así que el agente solo puede dibujar.";
    ACCESS_RESTRICTED = "The host is Restricted, so the agent has no tools here.",
        "El servidor está restringido, así que el agente no tiene herramientas aquí.";

    VOICE = "Voice", "Voz";
    VOICE_UNTESTED = "Not checked: speech is handled on the Hermes host.",
        "Sin comprobar: la voz se procesa en el servidor de Hermes.";

    GESTURES = "Gestures", "Gestos";
    GESTURES_ABSENT = "This client has none, and never uses the camera.",
        "Este cliente no los tiene y nunca usa la cámara.";
}
