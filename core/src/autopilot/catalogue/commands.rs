//! What `hermes-relay autopilot` prints.

super::phrases! { pub,
    DISCLOSURE = "Autopilot lets the agent of each paired host that is not Restricted:
  - draw panels over your desktop, without asking;
  - open apps and arrange windows, under the host's Screen & Input access;
  - turn the mode on by itself, without asking.
While the mode is on, the titles of up to 15 of your windows reach the Hermes host and
its model provider on every turn of any conversation there. You are not asked, even
where Screen & Input is set to ask: to keep them back, disable that access. The host
also logs what the panels show. Autopilot never captures the screen.",
        "Autopilot permite al agente de cada servidor vinculado que no esté restringido:
  - dibujar paneles sobre tu escritorio, sin preguntar;
  - abrir aplicaciones y ordenar ventanas, según su acceso «Screen & Input»;
  - activar el modo por su cuenta, sin preguntar.
Mientras el modo esté activo, los títulos de hasta 15 de tus ventanas llegan al servidor de
Hermes y a su proveedor de modelos en cada turno de cualquier conversación. No se te pregunta,
aunque «Screen & Input» esté en «ask»: para retenerlos, deshabilita ese acceso. El servidor
también registra lo que muestran los paneles. Autopilot nunca captura la pantalla.";
    CONFIRM = "Type yes to agree: ", "Escribe sí para aceptar: ";
    NEEDS_YES = "Add --yes to agree to this", "Añade --yes para aceptarlo";
    UNCHANGED = "Nothing was changed", "No se cambió nada";
    ENABLED = "Autopilot is enabled. On the Hermes host, run: hermes-relay companion install",
        "Autopilot está habilitado. En el servidor de Hermes, ejecuta: hermes-relay companion install";
    DISABLED = "Autopilot is disabled: its tools are withdrawn and its panels are closed.",
        "Autopilot está deshabilitado: se retiraron sus herramientas y se cerraron sus paneles.";
    NOT_ENABLED = "Autopilot is not enabled. To enable it: hermes-relay autopilot enable",
        "Autopilot no está habilitado. Para habilitarlo: hermes-relay autopilot enable";
    IS_ON = "Autopilot is on.", "Autopilot está activado.";
    IS_OFF = "Autopilot is off.", "Autopilot está desactivado.";
    SURFACES = "Open panels: {}", "Paneles abiertos: {}";
    LANGUAGE = "Language: English", "Idioma: español";
    GUIDE_OPENED = "The guide is open.", "La guía está abierta.";
    CHECKLIST_OPENED = "The checklist is open.", "La lista de comprobación está abierta.";
    OVERLAY_RUNS = "The overlay is running.", "La superposición está en marcha.";
    DEMO_UNSEEN = "The overlay did not start ({}). The demo needs a desktop.",
        "La superposición no se inició ({}). La demostración necesita un escritorio.";
    DEMO_BEGINS = "A scripted agent is drawing on your desktop. No host is involved. Ctrl+C ends it.",
        "Un agente simulado dibuja en tu escritorio, sin ningún servidor. Ctrl+C lo termina.";
    DEMO_ENDS = "That was every kind of panel.", "Esos fueron todos los tipos de panel.";
}
